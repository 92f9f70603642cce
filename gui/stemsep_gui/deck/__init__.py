"""The selected track: its lanes, its mixer and its transport."""
