"""The command line: arguments in, progress and messages out."""

from stemsep.cli.app import main

__all__ = ["main"]
