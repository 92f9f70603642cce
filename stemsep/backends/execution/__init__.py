"""Running graphs in a worker process: its life, its settings, and the segments in it."""
