"""What to separate, and where the results go."""
