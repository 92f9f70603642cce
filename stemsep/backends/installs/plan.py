"""What a set-up will do, as plain data that is shown before anything is changed."""

import sys
from dataclasses import dataclass

OWN_VERSION = f"3.{sys.version_info.minor}"  # a Python that this machine is likely to have


@dataclass(frozen=True)
class Plan:
    summary: str
    name: str
    python: str  # a version, or an interpreter's path
    packages: tuple[str, ...]  # none: use the interpreter as it is
    indexes: tuple[str, ...] = ()
    command: str = "stemsep setup"
    fallback: "Plan | None" = None  # for when these packages cannot be downloaded

    def lines(self) -> list[str]:
        lines = [self.summary]
        if self.packages:
            lines += [f"  Python: {self.python}", *(f"  Package: {p}" for p in self.packages)]
            lines += [f"  From: {index}" for index in self.indexes]
        return lines + (self.fallback.lines() if self.fallback else [])
