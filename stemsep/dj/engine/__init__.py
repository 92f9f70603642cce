"""Engine DJ's database."""
