"""Where a segment runs: the chain of back ends and their worker processes."""
