"""AMD GPUs on Linux: finding a runtime, installing one, and compiling for MIGraphX once."""
