"""Tempo, beat grid and key, found from a track's stems."""
