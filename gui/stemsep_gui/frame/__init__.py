"""What surrounds the deck and the queue: the bars, the notices and the empty state."""
