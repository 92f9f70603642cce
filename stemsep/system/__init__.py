"""What the operating system provides: folders, locks, whole files, processes and the log."""
