"""The one place where an output format's exporter is chosen."""

from stemsep.jobs.export import AudioFiles, Exporter
from stemsep.options import Output


def exporter_for(output: Output) -> Exporter:
    return AudioFiles(output)
