"""Blocks of a mix in, blocks of stems out."""
