"""Takes sound out of the deck: as a dragged file, or as an export of the mix."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from PyQt6.QtCore import QMimeData, QObject, Qt, QUrl
from PyQt6.QtGui import QDrag
from PyQt6.QtWidgets import QApplication, QFileDialog

from stemsep.jobs.listening.mixdown import FORMATS, Mixdown, write_mixdown
from stemsep.jobs.naming import safe_name
from stemsep.progress import Watcher
from stemsep_gui.actions import Actions
from stemsep_gui.background import Task
from stemsep_gui.deck.deck import Deck
from stemsep_gui.deck.mixer import PRESETS
from stemsep_gui.look.theme import app_icon
from stemsep_gui.preferences import AUDIO_FORMATS
from stemsep_gui.queue.track import Track
from stemsep_gui.reveal import reveal
from stemsep_gui.signals import Signal
from stemsep_gui.workspace import Workspace

CLIPS = "Clips"  # in the output folder: a DAW goes on reading a file where it was dragged from
Use = Callable[[Path], None]


class ClipExporter(QObject):
    started = Signal(str)
    written = Signal(str, Path)

    def __init__(self, deck: Deck, workspace: Workspace, actions: Actions) -> None:
        super().__init__()
        self._deck, self._workspace = deck, workspace
        self._tasks: list[Task] = []
        actions.export_mix.triggered.connect(lambda: self._export(None))
        actions.export_loop.triggered.connect(lambda: self._export(deck.player.loop))
        deck.header.handle.dragged.connect(lambda: self._with_stem_file(self._drag))
        deck.header.handle.clicked.connect(lambda: self._with_stem_file(reveal))
        deck.console.stem_dragged.connect(lambda stem: self._with_stem(stem, self._drag))
        deck.console.stem_wanted.connect(lambda stem: self._with_stem(stem, reveal))

    @property
    def busy(self) -> bool:
        return any(task.running for task in self._tasks)

    def _export(self, loop: tuple[int, int] | None) -> None:
        track, stems, mixer = self._deck.track, self._deck.player.stems, self._deck.mixer
        if not track or not stems:
            return
        name = PRESETS.get(mixer.preset or "", "Mix") + (" loop" if loop else "")
        mixdown = Mixdown(track.source, name, stems, mixer.gains, loop or (0, stems.frames))
        preferences = self._workspace.preferences
        filters = {f"{label} (*.{format})": format for format, label in AUDIO_FORMATS.items()}
        usual = next(key for key, format in filters.items() if format == preferences.audio_format)
        proposal = preferences.choices.out / f"{_name(track, name)}.{filters[usual]}"
        typed, chosen = QFileDialog.getSaveFileName(
            self._deck, "Export the mix", str(proposal), ";;".join(filters), usual
        )
        if typed:
            path = Path(typed)
            if path.suffix.lower() not in FORMATS:  # the dialog has not asked about this name
                path = _unused(path.parent, path.name, filters.get(chosen, "wav"))
            self._write(mixdown, path, lambda path: None)

    def _with_stem_file(self, use: Use) -> None:
        if self._deck.track and self._deck.track.stem_file:
            use(self._deck.track.stem_file)

    def _with_stem(self, stem: str, use: Use) -> None:
        """A stem that has no file of its own gets one first."""
        track, stems = self._deck.track, self._deck.player.stems
        if not track or not stems:
            return
        if path := next(
            (each[stem] for each in (track.files, track.clips) if _has(each, stem)), None
        ):
            use(path)
            return

        def keep(path: Path) -> None:
            track.clips = track.clips | {stem: path}
            self._workspace.model.refresh(track)
            use(path)

        name, gains = stems.labels[stem].name, [float(each == stem) for each in stems.labels]
        folder = self._workspace.preferences.choices.out / CLIPS
        mixdown = Mixdown(track.source, name, stems, gains, (0, stems.frames))
        self._write(mixdown, _unused(folder, _name(track, name), "wav"), keep)

    def _write(self, mixdown: Mixdown, path: Path, then: Use) -> None:
        def work(task: Task) -> float:
            return write_mixdown(mixdown, path, Watcher(cancel=task.cancelled))

        self.started.emit(f"Writing {path.name}…")
        self._tasks.append(self._workspace.background.run(work, partial(self._done, path, then)))

    def _done(self, path: Path, then: Use, gain: float) -> None:
        quieter = ", turned down so that it does not clip" if gain < 1 else ""
        self.written.emit(f"Saved {path.name}{quieter}.", path)
        then(path)

    def _drag(self, path: Path) -> None:
        if _button_is_down():  # it may have been let go while the file was written
            data, drag = QMimeData(), QDrag(self._deck)
            data.setUrls([QUrl.fromLocalFile(str(path))])
            drag.setMimeData(data)
            drag.setPixmap(app_icon().pixmap(40))
            drag.exec(Qt.DropAction.CopyAction)


def _button_is_down() -> bool:
    return bool(QApplication.mouseButtons() & Qt.MouseButton.LeftButton)


def _has(files: dict[str, Path], stem: str) -> bool:
    return stem in files and files[stem].exists()


def _name(track: Track, part: str) -> str:
    return safe_name(f"{track.title} ({part})")


def _unused(folder: Path, name: str, suffix: str) -> Path:
    paths = (folder / f"{name}{f' {number}' * (number > 1)}.{suffix}" for number in count(1))
    return next(path for path in paths if not path.exists())
