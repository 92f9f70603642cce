"""The list of tracks: what it holds, how it is shown and stored, and what works through it."""
