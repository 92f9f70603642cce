"""The code inside a worker process.

It runs under whichever interpreter holds the runtime, so it keeps to Python 3.10, NumPy and
relative imports.
"""
