"""Picks playlists from a Traktor collection."""

import sys
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import (
    QFileDialog,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from stemsep.dj.traktor.collection import Collection, Playlist, find_collection, read_collection
from stemsep.errors import StemsepError
from stemsep_gui.background import Problem, Task
from stemsep_gui.dialogs.common import Dialog
from stemsep_gui.dialogs.fields import FolderField, form
from stemsep_gui.look.controls import RIGHT, STRETCH, Button, Line, Paragraph, frame, row
from stemsep_gui.look.icons import icon
from stemsep_gui.look.theme import Ink, color, font
from stemsep_gui.look.words import counted
from stemsep_gui.queue.intake import new_track
from stemsep_gui.queue.playlists import Request
from stemsep_gui.queue.track import Track
from stemsep_gui.workspace import Workspace

PROMISE = (
    "Their tracks become Stem files, with a playlist to import that keeps cues and beat grids."
)

SMART = "only Traktor knows those tracks, so copy them to a playlist first."


class TraktorDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace, path: Path | None = None) -> None:
        super().__init__(parent, "Traktor playlists", 620)
        self.resize(620, 600)
        self._workspace, own = workspace, workspace.preferences.own
        self._collection: Collection | None = None
        self._task: Task | None = None
        self.items: dict[Playlist, QTreeWidgetItem] = {}
        self._where = Line(ink=Ink.DIM, face=font(12))
        self.tree = QTreeWidget()
        self.tree.setAccessibleName("Playlists")
        self.tree.setColumnCount(2)
        self.tree.setUniformRowHeights(True)
        if header := self.tree.header():
            header.hide()
            header.setStretchLastSection(False)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.tree.itemChanged.connect(lambda: self.add.setEnabled(bool(self._chosen())))
        self.theirs = QLineEdit(str(own.get("traktor_music", "")))
        self.theirs.setPlaceholderText("Such as D:\\Music, if Traktor runs on another system")
        self.ours = FolderField(None, "The same folder on this computer")
        self.ours.line.setText(str(own.get("traktor_music_here", "")))
        self.seen_as = QLineEdit(str(own.get("traktor_out", "")))
        self.seen_as.setPlaceholderText("Where Traktor will find the output folder: D:\\Stems")
        names = "Music, in Traktor", "Music, here", "Stems, in Traktor"
        fields = dict(zip(names, (self.theirs, self.ours, self.seen_as), strict=True))
        self._places = frame(form({"Paths": fields}))
        self.message = Paragraph(face=font(12))
        self.add = self.main_button("Add to queue")
        source = row(self._where, Button("Choose collection…", self._browse))
        buttons = row(STRETCH, Button("Cancel", self.reject), self.add)
        self.lay_out(Paragraph(PROMISE), source, self.tree, self._places, self.message, buttons)
        # Traktor does not run on Linux. Elsewhere, the paths are asked for only if they are needed.
        self._places.setVisible(sys.platform == "linux" or bool(own.get("traktor_out")))
        self.finished.connect(self._stop)
        last = own.get("traktor_collection")
        self.read(path or (Path(str(last)) if last else None))

    def read(self, path: Path | None) -> None:
        self._stop()
        self.tree.clear()
        self.items = {}
        self.add.setEnabled(False)
        self.message.hide()
        self._where.setText("Reading…")
        self._task = self._workspace.background.run(
            lambda task: read_collection(path or find_collection()), self._list, self._unread
        )

    def accept(self) -> None:
        if (collection := self._collection) is None:
            return
        theirs, ours = self.theirs.text().strip(), self.ours.value
        request = Request(
            collection=str(collection.path),
            playlists=[list(each.path) for each in self._chosen()],
            folder=str(self._workspace.preferences.choices.out),
            seen_as=self.seen_as.text().strip() or None,
            maps=[[theirs, str(ours)]] if theirs and ours else [],
            sources=[],
        )

        def find(task: Task) -> list[Track]:
            tracks = [new_track(each) for each in request.conversion(collection).tracks]
            if all(track.problem for track in tracks):
                causes = [track.problem.cause for track in tracks if track.problem]
                raise StemsepError(next(iter(causes), "These playlists are empty."))
            return tracks

        self.add.setEnabled(False)
        background = self._workspace.background
        self._task = background.run(find, lambda found: self._queue(request, found), self._fail)

    def _queue(self, request: Request, tracks: list[Track]) -> None:
        for track in tracks:
            track.kind, track.folder = "stem", Path(request.folder)
        request.sources = [str(track.source) for track in tracks]
        try:
            self._workspace.preferences.save(
                {},
                traktor_collection=request.collection,
                traktor_music=self.theirs.text(),
                traktor_music_here=self.ours.line.text(),
                traktor_out=self.seen_as.text(),
            )
        except StemsepError as error:
            self._fail(Problem.of(error))
            return
        self._workspace.intake.open(tracks)
        self._workspace.playlists.requests.append(request)
        self._workspace.model.edited.emit()
        super().accept()

    def _list(self, collection: Collection) -> None:
        self._collection = collection
        self._where.setText(str(collection.path))
        folders: dict[tuple[str, ...], QTreeWidgetItem | None] = {(): self.tree.invisibleRootItem()}
        for playlist in (each for each in collection.everything() if not each.smart):
            for depth in range(1, len(playlist.path)):
                if (path := playlist.path[:depth]) not in folders:
                    folders[path] = _item(folders[path[:-1]], path[-1], "folder", "")
            folder, note = folders[playlist.path[:-1]], counted(len(playlist.keys), "track")
            self.items[playlist] = _item(folder, playlist.path[-1], "playlist", note)
        if smart := sum(playlist.smart for playlist in collection.playlists):
            self._say(f"{counted(smart, 'smart list')} left out: {SMART}", Ink.FAINT)
        self.tree.expandAll()
        self.tree.setCurrentItem(self.tree.topLevelItem(0))
        self.tree.setFocus()

    def _chosen(self) -> list[Playlist]:
        checked = Qt.CheckState.Checked
        return [playlist for playlist, item in self.items.items() if item.checkState(0) == checked]

    def _browse(self) -> None:
        title, kinds = "A Traktor collection or playlist", "Traktor (*.nml *.NML)"
        if path := QFileDialog.getOpenFileName(self, title, "", kinds)[0]:
            self.read(Path(path))

    def _unread(self, problem: Problem) -> None:
        self._where.setText("No collection is open")
        self._say(problem.cause, Ink.DIM)

    def _fail(self, problem: Problem) -> None:
        self._say(problem.cause, Ink.BAD)
        self._places.show()
        self.add.setEnabled(True)

    def _say(self, text: str, ink: str) -> None:
        self.message.setText(text)
        self.message.set_ink(ink)
        self.message.show()

    def _stop(self) -> None:
        if self._task:
            self._task.cancel()


def _item(parent: QTreeWidgetItem | None, name: str, picture: str, note: str) -> QTreeWidgetItem:
    """It is filled in before it joins the tree, which would report each change."""
    item = QTreeWidgetItem([name, note])
    item.setIcon(0, icon(picture))
    item.setFlags(item.flags() | Qt.ItemFlag.ItemIsAutoTristate)
    item.setCheckState(0, Qt.CheckState.Unchecked)
    item.setTextAlignment(1, RIGHT)
    item.setForeground(1, color(Ink.FAINT))
    if parent:
        parent.addChild(item)
    return item
