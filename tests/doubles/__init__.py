"""Stand-ins for GPU runtimes. They have the real interfaces and failures, and compute on the CPU."""
