"""Playback. It runs in a process of its own, so nothing that holds the window's GIL is heard."""
