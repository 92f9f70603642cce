"""What a user can choose, and the file that keeps the choices."""
