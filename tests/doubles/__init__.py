"""Stand-ins for GPU runtimes. They have the real interfaces and failures, but use the CPU."""
