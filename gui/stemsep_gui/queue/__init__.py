"""The list of tracks: what a row holds, how rows come in, and how they are found and stored."""
