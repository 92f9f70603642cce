"""Audio files: decoding, encoding, tags and containers."""
