"""What a conversion wrote, and how the DJ gets it into the program."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from stemsep.errors import counted
from stemsep.registry import PROGRAMS

_NAMED = 3  # tracks in a sentence


@dataclass
class TrackUpdate:
    """What has changed in a track's files and entries, by the names of tags and cues."""

    updated: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # where the DJ's edit stays
    warnings: list[str] = field(default_factory=list)  # a sentence for each file with conflicts


@dataclass
class Report:
    program: str
    import_steps: str
    update_steps: str = ""
    replace_steps: str = ""
    updates: dict[str, TrackUpdate] = field(default_factory=dict)  # by source
    changed_playlists: list[str] = field(default_factory=list)  # of those that earlier runs wrote
    not_imported: list[str] = field(default_factory=list)  # files with an earlier run's update
    to_import: list[Path] = field(default_factory=list)  # files or a folder; none if nothing is new
    files: dict[str, Path | list[Path] | None] = field(default_factory=dict)  # by kind, for --json
    new_tracks: int = 0  # files that the program has not been told of before
    earlier: list[Path] = field(default_factory=list)  # earlier runs' files that are needed too
    originals: list[str] = field(default_factory=list)  # tracks without stems, in their slots
    left_out: list[str] = field(default_factory=list)  # tracks that could not even stay as they are
    errors: list[str] = field(default_factory=list)  # each about a track whose stems go unused
    warnings: list[str] = field(default_factory=list)  # such as what the program cannot hold

    def to_json(self) -> dict[str, Any]:
        return self.files | {k: v for k, v in asdict(self).items() if k != "files"}

    def steps(self, *, whole_path: bool) -> list[str]:
        """Sentences that say what is ready, and what to do with it."""
        title, changed = PROGRAMS[self.program].title, ", ".join(self.changed_playlists)
        updated = sum(bool(each.updated) for each in self.updates.values())
        news = {"new track": self.new_tracks, "updated track": updated}
        what = " and ".join(counted(number, noun) for noun, number in news.items() if number)
        lines = [f"Updated {counted(updated, 'track')}." if updated else ""]
        if self.to_import:
            path, *others = self.to_import
            name = str(path) if whole_path else path.name
            name = f"The folder '{name}'" if path.is_dir() else name
            subject = f"{name} and {len(others)} more are" if others else f"{name} is"
            lines = [f"{subject} ready, with {what or 'no new tracks'}."]
            lines += [f"Changed playlists: {changed}. {self.replace_steps}"] if changed else []
            lines.append(self.import_steps)
        lines[0] = lines[0] or f"There is nothing new for {title}."
        if self.not_imported:
            lines.append(f"{title} has yet to take earlier updates: {some_of(self.not_imported)}.")
        if updated or self.not_imported:
            lines.append(self.update_steps)
        if names := ", ".join(path.name for path in self.earlier):
            lines.append(
                f"Earlier tracks are in {names}: import that first, unless you have already."
            )
        return [line.strip() for line in lines if line]

    def gaps(self) -> list[str]:
        """Sentences about the slots that got no stems."""
        kinds = (
            (self.originals, "Without stems, so the original keeps its place"),
            (self.left_out, "Left out of the playlists"),
        )
        return [f"{text}: {some_of(names)}." for names, text in kinds if names]


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
