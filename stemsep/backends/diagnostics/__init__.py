"""What `doctor`, `bench` and `cache` find out about this machine."""
