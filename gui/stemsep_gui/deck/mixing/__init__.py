"""Mute, solo and level for each stem, and their controls."""
