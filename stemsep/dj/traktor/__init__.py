"""Traktor's collection and playlists, in NML."""
