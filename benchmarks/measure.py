"""Wall time and peak memory of a command, with all the processes that it starts."""

import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

SAMPLE_INTERVAL = 0.05  # seconds
LIST_INTERVAL = 1


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # the largest sum of resident sizes; shared pages count in every process


def measure(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Cost:
    with tempfile.TemporaryFile("w+") as log:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), env=environment, stdout=log, stderr=log)
        family, listed = [process], 0.0
        while process.poll() is None:
            with suppress(psutil.Error):
                # Listing children reads every process on the machine, which would slow the command.
                if time.perf_counter() - listed > LIST_INTERVAL:
                    family = [process, *process.children(recursive=True)]
                    listed = time.perf_counter()
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(SAMPLE_INTERVAL)
        seconds = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            print(log.read())
            raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(seconds, peak / 1e6)
