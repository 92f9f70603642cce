"""What works on the rows in the background."""
