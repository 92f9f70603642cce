"""Picks playlists from a DJ library, and what to make of them for which program."""

from dataclasses import replace
from pathlib import Path

from PyQt6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QLineEdit, QWidget

from stemsep.app import libraries
from stemsep.app.libraries import Conversion, Found, Library
from stemsep.app.settings import pinned
from stemsep.errors import BadInput, StemsepError, counted
from stemsep.registry import PROGRAMS, targets
from stemsep.settings.options import Settings
from stemsep_gui.background import Problem, Task
from stemsep_gui.dialogs.common import Dialog
from stemsep_gui.dialogs.fields import Choice, FolderField, form
from stemsep_gui.dialogs.playlist_tree import PlaylistTree
from stemsep_gui.look.controls import STRETCH, Button, Label, Paragraph, frame, row
from stemsep_gui.look.theme import Ink, font
from stemsep_gui.preferences import SPLITS, STEM_KIND, audio_formats, kind_of, kinds
from stemsep_gui.queue.intake import new_row
from stemsep_gui.queue.playlists import Request
from stemsep_gui.queue.row import Row, State
from stemsep_gui.workspace import Workspace

# By what --stems takes.
PARTS = {
    "acapella,instrumental": SPLITS["pair"],
    "acapella": "Vocals",
    "instrumental": "Instrumental",
    "all": SPLITS["separate"],
}
_PATH_KEYS = ("music", "music_here", "out")  # in the settings, each after the program's name


class LibraryDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace, path: Path | None = None) -> None:
        super().__init__(parent, "DJ library", 660)
        self.resize(660, 600)
        self._workspace, own = workspace, workspace.preferences.own
        self._library: Library | None = None
        self._task: Task | None = None
        self.libraries = QComboBox()
        self.libraries.setAccessibleName("Library")
        self.libraries.setPlaceholderText("No library is open")
        self.libraries.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.libraries.activated.connect(lambda: self.read(Path(self.libraries.currentData())))
        self.tree = PlaylistTree()
        self.tree.itemChanged.connect(lambda: self.add.setEnabled(self.tree.has_ticks()))
        self.program = Choice(targets(), next(iter(targets())))
        self.make = Choice({STEM_KIND: kinds()[STEM_KIND], **PARTS}, STEM_KIND)
        self.format = Choice(audio_formats(), "flac")
        choices = {"For": self.program, "Make": self.make, "Format": self.format}
        for (name, choice), letters in zip(choices.items(), (9, 20, 5), strict=True):
            choice.setAccessibleName(name)
            choice.setMinimumContentsLength(letters)
        self.program.currentIndexChanged.connect(self._offer_what_it_plays)
        self.make.currentIndexChanged.connect(self._offer_formats)
        self.theirs, self.seen_as = QLineEdit(), QLineEdit()
        self.theirs.setPlaceholderText("Such as D:\\Music, if the library is another computer's")
        self.ours = FolderField(None, "The same folder on this computer")
        self.seen_as.setPlaceholderText("Where the program will find the output folder: D:\\Stems")
        names = "Music, in the library", "Music, here", "Stems, in the program"
        fields = dict(zip(names, (self.theirs, self.ours, self.seen_as), strict=True))
        self._places = frame(form(fields))
        self.section_cues = QCheckBox("Mark vocals and breaks with hot cues, on free pads")
        self.message = Paragraph(face=font(12))
        self.add = self.main_button("Add to queue")
        paths = Button("Paths", lambda: self._places.setVisible(self._places.isHidden()))
        source = row(self.libraries, Button("Choose file…", self._browse))
        source.setStretchFactor(self.libraries, 1)
        wishes = row(
            Label("For", Ink.DIM), self.program, 8, Label("Make", Ink.DIM), self.make, self.format
        )
        wishes.setStretchFactor(self.make, 1)
        buttons = row(paths, STRETCH, Button("Cancel", self.reject), self.add)
        self.lay_out(
            source, self.tree, wishes, self.section_cues, self.message, self._places, buttons
        )
        self._places.hide()
        self._offer_formats()
        self.finished.connect(self._stop)
        last = own.get("library") or own.get("traktor_collection")
        self._last = Path(str(last)) if last else None
        self._clear()
        self._search = workspace.background.run(lambda task: self._look_around(), self._offer)
        if path:
            self.read(path)

    def read(self, path: Path) -> None:
        if self._task:
            self._task.cancel()
        self._clear()
        self.libraries.setCurrentIndex(self._place_of(Found("", path)))
        out = self._workspace.preferences.choices.out
        self._task = self._workspace.background.run(
            lambda task: libraries.open_library(path, out),
            self._list,
            lambda why: self.message.say(why.cause, Ink.BAD),
        )

    def accept(self) -> None:
        if (library := self._library) is None:
            return
        settings, theirs, ours = self._settings(), self.theirs.text().strip(), self.ours.value
        request = Request(
            collection=str(library.path.absolute()),
            playlists=[list(each.path) for each in self.tree.chosen()],
            folder=str(settings.out),
            seen_as=self.seen_as.text().strip() or None,
            maps=[[theirs, str(ours)]] if theirs and ours else [],
            sources=[],
            program=self.program.value,
            kind=kind_of(settings),
            section_cues=self.section_cues.isChecked(),
        )

        def plan(task: Task) -> tuple[Request, list[Row]]:
            conversion = request.conversion(library, settings)
            fitted = replace(settings, output=conversion.fitted(settings.output))
            return replace(request, settings=pinned(fitted)), _rows(conversion, request)

        self.add.setEnabled(False)
        self._task = self._workspace.background.run(
            plan, lambda planned: self._queue(library, *planned), self._fail
        )

    def _settings(self) -> Settings:
        settings = self._workspace.preferences.choices
        is_stem_file = self.make.value not in PARTS
        format = self.format.value
        files = (STEM_KIND, ()) if is_stem_file else (format, self.make.value.split(","))
        output = libraries.output_for(self.program.value, settings.output, *files)
        return replace(settings, output=output)

    def _queue(self, library: Library, request: Request, rows: list[Row]) -> None:
        texts = self.theirs.text(), self.ours.line.text(), self.seen_as.text()
        paths = dict(zip(_path_keys(library), texts, strict=True))
        try:
            self._workspace.preferences.save({}, library=request.collection, **paths)
        except StemsepError as error:
            self._fail(Problem.of(error))
            return
        self._workspace.playlists.add(request, rows, self._workspace.intake.open)
        super().accept()

    def _look_around(self) -> list[Found]:
        """Finds this computer's libraries, with the one that was last used first."""
        found = libraries.find_libraries()
        if self._last and self._last.exists():
            found.append(Found("", self._last))
        return sorted(found, key=lambda each: each.path != self._last)

    def _offer(self, found: list[Found]) -> None:
        for each in found:
            self._place_of(each)
        if self._task is None and found:
            self.read(found[0].path)
        elif self._task is None:
            self.message.say(libraries.none_found(), Ink.DIM)

    def _place_of(self, found: Found) -> int:
        """Returns a library's index in the list, and adds it if need be."""
        if (index := self.libraries.findData(str(found.path))) < 0:
            index = self.libraries.count()
            self.libraries.addItem(str(found.path), str(found.path))
        if found.program:
            self.libraries.setItemText(index, f"{PROGRAMS[found.program].title}: {found.path}")
        return index

    def _clear(self) -> None:
        self._library = None
        self.tree.show_playlists([])
        self.add.setEnabled(False)
        self.message.say("Reading…", Ink.DIM)

    def _list(self, library: Library) -> None:
        self._library, own = library, self._workspace.preferences.own
        self._place_of(Found(library.program, library.path))
        if library.program in targets():
            self.program.choose(library.program)
        texts = [str(own.get(key, "")) for key in _path_keys(library)]
        for line, text in zip((self.theirs, self.ours.line, self.seen_as), texts, strict=True):
            line.setText(text)
        self._places.setVisible(any(texts))
        playlists = library.everything()
        usable = [each for each in playlists if not each.is_unknown]
        self.tree.show_playlists(usable)
        self.tree.setFocus()
        notes = list(library.warnings)
        if smart := len(playlists) - len(usable):
            rules = [f"{p.name} has {p.unknown_rule}" for p in playlists if p.unknown_rule]
            named = f" ({libraries.some_of(rules)})" if rules else ""
            notes.append(
                f"{counted(smart, 'smart list')} left out{named}: only {library.title} knows "
                "those tracks, so copy them to a playlist first."
            )
        self.message.say(
            " ".join(notes[-3:]) if playlists else "This library has no playlists.", Ink.FAINT
        )

    def _offer_what_it_plays(self) -> None:
        plays, index = libraries.plays_stem_files(self.program.value), self.make.findData(STEM_KIND)
        if plays and index < 0:
            self.make.insertItem(0, kinds()[STEM_KIND], STEM_KIND)
            self.make.choose(STEM_KIND)
        elif not plays and index >= 0:
            self.make.removeItem(index)

    def _offer_formats(self) -> None:
        self.format.setVisible(self.make.value in PARTS)

    def _browse(self) -> None:
        suffixes = *libraries.library_suffixes(), ".m3u", ".m3u8"
        patterns = " ".join(f"*{each} *{each.upper()}" for each in suffixes)
        kinds = f"DJ libraries and playlists ({patterns});;All files (*)"
        options = QFileDialog.Option.HideNameFilterDetails
        if path := QFileDialog.getOpenFileName(self, "A DJ library", "", kinds, options=options)[0]:
            self.read(Path(path))

    def _fail(self, problem: Problem) -> None:
        self.message.say(problem.cause, Ink.BAD)
        self._places.show()
        self.add.setEnabled(True)

    def _stop(self) -> None:
        for task in filter(None, (self._task, self._search)):
            task.cancel()


def _path_keys(library: Library) -> list[str]:
    return [f"{library.program or 'playlist'}_{name}" for name in _PATH_KEYS]


def _rows(conversion: Conversion, request: Request) -> list[Row]:
    """Makes rows with the library's grids and cues. Raises BadInput if none can be separated."""
    rows = [new_row(each) for each in conversion.tracks]
    if all(each.problem for each in rows):
        raise BadInput(next(each.problem.cause for each in rows if each.problem))
    marks = conversion.marks()
    for each in rows:
        each.marks = marks.get(each.source, each.marks)
        if each.state == State.DONE and request.kind in SPLITS:  # a Stem file, to be taken apart
            each.state = State.WAITING
    return rows
