"""Runs plans on an NVIDIA GPU, with its tensor cores."""
