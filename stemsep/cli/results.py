"""Tells what became of a track."""

import json
import math
import os
from dataclasses import asdict

from stemsep.cli.console import say
from stemsep.jobs.job import Result


def report(result: Result, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(result), default=str), flush=True)
    for warning in result.warnings:
        say(warning, "warning")
    if result.error:
        say(result.error, "error")
        return
    line = f"{result.input.name} -> {os.path.commonpath(list(result.outputs.values()))}"
    line += f" ({result.seconds:.1f} s)"
    if result.gain != 1:
        line += f"; all stems lowered by {-20 * math.log10(result.gain):.2f} dB so that none clips"
    say(line)
