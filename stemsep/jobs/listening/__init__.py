"""Stems for a player: read from any sample on, and mixed down."""
