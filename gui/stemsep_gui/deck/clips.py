"""Takes sound out of the deck: as dragged files, or as an export of the mix or the loop."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal
from PyQt6.QtWidgets import QFileDialog

from stemsep.app import mixes
from stemsep.app.grids import Span
from stemsep.app.mixes import OFF, Edit, Mix, MixSource
from stemsep.audio.tags import Tags
from stemsep.dj.marks import Marks
from stemsep.errors import StemsepError, counted
from stemsep.progress import Monitor, Progress
from stemsep.registry import FORMATS
from stemsep.settings.options import Depth, Output
from stemsep_gui.actions import Actions
from stemsep_gui.background import Problem, Task
from stemsep_gui.deck.deck import Deck
from stemsep_gui.look.words import turned_down
from stemsep_gui.preferences import audio_formats
from stemsep_gui.reveal import drag_files, reveal
from stemsep_gui.workspace import Workspace

CLIPS = "Clips"  # in the output folder: a DAW goes on reading a file where it was dragged from
DEPTHS: dict[Depth, str] = {"int24": "24 bits", "int16": "16 bits", "float32": "32-bit float"}
MP3_LOOP = (
    " Some programs play an MP3's padding, which breaks a loop; WAV, AIFF and FLAC are exact."
)
Use = Callable[[Sequence[Path]], None]


class ClipExporter(QObject):
    started = pyqtSignal(str)
    written = pyqtSignal(str, Path)

    def __init__(self, deck: Deck, workspace: Workspace, actions: Actions) -> None:
        super().__init__()
        self._deck, self._workspace = deck, workspace
        self._tasks: dict[Path, Task] = {}
        self._making: dict[str, Task] = {}  # clips, by recipe
        actions.export_mix.triggered.connect(lambda: self._export(None))
        actions.export_loop.triggered.connect(lambda: self._export(deck.looper.region))
        drag = partial(drag_files, deck)
        for handle, take in (
            (deck.header.handle, self._with_stem_file),
            (deck.beat_bar.handle, self._with_loop),
            (deck.beat_bar.stems, self._with_all_stems),
        ):
            handle.dragged.connect(partial(take, drag))
            handle.clicked.connect(lambda _, take=take: take(_show))
        deck.console.stem_dragged.connect(lambda stem: self._with_stem(stem, drag))
        deck.console.stem_wanted.connect(lambda stem: self._with_stem(stem, _show))

    @property
    def busy(self) -> bool:
        return any(task.running for task in self._tasks.values())

    def _mix(self, edit: Edit, loop: Span | None) -> Mix | None:
        """The deck's track with this edit, at the deck's tempo and key."""
        deck = self._deck
        if not (row := deck.loaded) or not (stems := deck.player.stems):
            return None
        tags = Tags(title=row.title, artist=row.about.artist, bpm=row.bpm, key=row.key)
        marks = Marks(row.beat_grid, row.marks.cues)
        source = MixSource(stems, tags, marks, [row.source, *row.outputs])
        try:
            edit = replace(edit, tempo=deck.tuner.tempo, semitones=deck.tuner.semitones)
            return Mix(source, edit, loop)
        except StemsepError as error:
            self._workspace.background.failed.emit(Problem.of(error))
            return None

    def _as_heard(self) -> Edit:
        mixer = self._deck.mixer
        return Edit(levels=Edit.levels_of(dict(zip(mixer.channels, mixer.gains, strict=True))))

    def _output(self) -> Output:
        return self._workspace.preferences.for_kind("separate").output

    def _export(self, loop: Span | None) -> None:
        edit, tuner = self._as_heard(), self._deck.tuner
        if not loop:
            edit = replace(edit, intro=tuner.intro, outro=tuner.outro)
        if not (mix := self._mix(edit, loop)):
            return
        output, choices = self._output(), _file_types()
        wanted = output.format, mix.source.stems.depth if output.depth == "source" else output.depth
        usual = max(choices, key=lambda key: (choices[key] == wanted, choices[key][0] == wanted[0]))
        extension = mixes.extension_of(choices[usual][0])
        proposal = self._workspace.preferences.choices.out / f"{mix.name}.{extension}"
        title = "Export the loop" if loop else "Export the mix"
        typed, chosen = QFileDialog.getSaveFileName(
            self._deck, title, str(proposal), ";;".join(choices), usual
        )
        if typed:
            path, (format, depth) = Path(typed), choices.get(chosen, choices[usual])
            if not mixes.format_of(path):  # the dialog has not asked about this name
                path = self._unused(path.parent, path.name, f".{mixes.extension_of(format)}")
            self._write(mix, path, replace(output, format=format, depth=depth), False)

    def _with_stem_file(self, use: Use) -> None:
        if self._deck.track and self._deck.track.stem_file:
            use([self._deck.track.stem_file])

    def _with_loop(self, use: Use) -> None:
        self._with_clip(self._as_heard(), self._deck.looper.region, use)

    def _with_all_stems(self, use: Use) -> None:
        self._with_clip(Edit(), self._deck.player.loop, use, each_stem=True)

    def _with_stem(self, stem: str, use: Use) -> None:
        """Uses one stem at its own level: the loop while that is on, and else all of it."""
        deck, row = self._deck, self._deck.loaded
        changed = deck.player.loop or deck.tuner.tempo or deck.tuner.semitones or deck.loader.entry
        if row and not changed and stem in row.files and row.files[stem].exists():
            use([row.files[stem]])
        else:
            levels = {each: 0 if each == stem else OFF for each in deck.mixer.channels}
            self._with_clip(Edit(levels=levels), deck.player.loop, use)

    def _with_clip(self, edit: Edit, loop: Span | None, use: Use, each_stem: bool = False) -> None:
        """Writes the files first, unless the same ones are there or under way."""
        if not (mix := self._mix(edit, loop)) or not (row := self._deck.loaded):
            return
        output, source = self._output(), mix.source
        facts = mix.target.edit, loop, output, source.stems.files, source.tags, source.marks
        recipe = hashlib.sha256(ascii((facts, each_stem)).encode()).hexdigest()[:16]
        earlier = [path for key, path in row.clips.items() if key.startswith(recipe)]
        if earlier and all(map(Path.exists, earlier)):
            use(earlier)
            return
        if recipe in self._making and self._making[recipe].running:
            return

        def keep(paths: Sequence[Path]) -> None:
            row.clips = row.clips | {f"{recipe} {n}": path for n, path in enumerate(paths)}
            self._workspace.model.refresh(row)
            use(paths)

        folder = self._workspace.preferences.choices.out / CLIPS
        ending = " stems" if each_stem else f".{mixes.extension_of(output.format)}"
        path = self._unused(folder, mix.name, ending)
        self._making[recipe] = self._write(mix, path, output, each_stem, keep)

    def _unused(self, folder: Path, name: str, ending: str) -> Path:
        taken = [path for path, task in self._tasks.items() if task.running]
        paths = (folder / f"{name}{f' {n}' if n > 1 else ''}{ending}" for n in count(1))
        return next(path for path in paths if path not in taken and not path.exists())

    def _write(
        self, mix: Mix, path: Path, output: Output, each_stem: bool, then: Use | None = None
    ) -> Task:
        """Writes a file or, with `each_stem`, a folder of them."""

        def tell(progress: Progress) -> None:
            self.started.emit(f"Writing {path.name}… {progress.done / progress.total:.0%}")

        def work(task: Task) -> tuple[list[Path], float]:
            monitor = Monitor(partial(task.post_latest, tell), task.cancelled)
            if each_stem:
                return mixes.write_stems(mix, path, output, monitor), 1
            return [path], mixes.write_mix(mix, path, output, monitor)

        def done(outcome: tuple[list[Path], float]) -> None:
            paths, gain = outcome
            what = f"{counted(len(paths), 'file')} in {path.name}" if each_stem else path.name
            quieter = f", {turned_down(gain)} so that it does not clip" if gain < 1 else ""
            caution = MP3_LOOP if mix.target.cut and paths[0].suffix.lower() == ".mp3" else ""
            self.written.emit(f"Saved {what}{quieter}.{caution}", paths[0])
            if then:
                then(paths)

        self.started.emit(f"Writing {path.name}…")
        self._tasks[path] = self._workspace.background.run(work, done)
        return self._tasks[path]


def _file_types() -> dict[str, tuple[str, Depth]]:
    """The export dialog's list: each entry's text, with its format and depth."""
    types: dict[str, tuple[str, Depth]] = {}
    for format, title in audio_formats().items():
        pattern = f"(*.{mixes.extension_of(format)})"
        if not (depths := FORMATS[format].usual_depths):
            types[f"{title} {pattern}"] = format, "int24"
        for depth, words in DEPTHS.items():
            if depth in depths:
                types[f"{title}, {words} {pattern}"] = format, depth
    return types


def _show(paths: Sequence[Path]) -> None:
    reveal(paths[0])
