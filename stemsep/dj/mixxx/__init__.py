"""Mixxx: its database, and the playlists that it imports."""
