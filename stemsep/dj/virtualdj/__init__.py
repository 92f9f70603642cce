"""VirtualDJ's database and lists."""
