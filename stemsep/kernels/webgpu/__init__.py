"""Runs plans on any GPU, through `wgpu`."""
