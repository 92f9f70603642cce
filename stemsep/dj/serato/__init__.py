"""Serato's crates, and the tags in which it keeps cues and grids."""
