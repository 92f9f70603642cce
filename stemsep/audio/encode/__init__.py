"""Blocks of stereo float samples in, an audio file out."""
