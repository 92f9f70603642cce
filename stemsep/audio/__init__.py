"""Audio files: decoding, encoding, tags, and the store of float stems."""
