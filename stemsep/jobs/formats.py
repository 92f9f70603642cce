"""The one place where an output format's exporter is chosen."""

from stemsep.jobs.export import AudioFiles, Exporter
from stemsep.jobs.stem_export import StemFiles
from stemsep.options import Output


def exporter_for(output: Output) -> Exporter:
    return StemFiles(output) if output.format == "stem" else AudioFiles(output)
