"""Runtimes for GPUs, each in a Python environment apart from that of stemsep."""
