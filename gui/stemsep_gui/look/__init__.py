"""Colours, type, icons and the controls that every part of the window shares."""
