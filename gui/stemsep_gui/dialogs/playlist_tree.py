"""A library's playlists in their folders, each with a box to tick."""

from collections.abc import Sequence

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from stemsep.app.libraries import Playlist
from stemsep.errors import counted
from stemsep_gui.look.controls import RIGHT
from stemsep_gui.look.icons import icon
from stemsep_gui.look.theme import Ink, color


class PlaylistTree(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.playlists: dict[Playlist, QTreeWidgetItem] = {}
        self.setAccessibleName("Playlists")
        self.setColumnCount(2)
        self.setUniformRowHeights(True)
        self.setMinimumHeight(110)
        if header := self.header():
            header.hide()
            header.setStretchLastSection(False)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    def show_playlists(self, playlists: Sequence[Playlist]) -> None:
        """Fills the tree. A crate with both tracks and crates is a folder with itself inside."""
        self.clear()
        self.playlists = {}
        parents = {each.path[:depth] for each in playlists for depth in range(1, len(each.path))}
        folders: dict[tuple[str, ...], QTreeWidgetItem | None] = {(): self.invisibleRootItem()}
        for playlist in playlists:
            above = playlist.path if playlist.path in parents else playlist.path[:-1]
            for depth in range(1, len(above) + 1):
                if (path := above[:depth]) not in folders:
                    folders[path] = _item(folders[path[:-1]], path[-1], "folder", "")
            if playlist.keys or playlist.path not in parents:
                name, note = playlist.path[-1], counted(len(playlist.keys), "track")
                self.playlists[playlist] = _item(folders[above], name, "playlist", note)
        self.expandAll()
        self.setCurrentItem(self.topLevelItem(0))

    def has_ticks(self) -> bool:
        """Whether any box is ticked. It must be quick: a folder's tick asks for each playlist."""
        tops = map(self.topLevelItem, range(self.topLevelItemCount()))
        return any(top and top.checkState(0) != Qt.CheckState.Unchecked for top in tops)

    def chosen(self) -> list[Playlist]:
        checked = Qt.CheckState.Checked
        return [each for each, item in self.playlists.items() if item.checkState(0) == checked]


def _item(parent: QTreeWidgetItem | None, name: str, picture: str, note: str) -> QTreeWidgetItem:
    """Makes an item, and only then adds it to the tree, which would report each change."""
    item = QTreeWidgetItem([name, note])
    item.setIcon(0, icon(picture))
    item.setFlags(item.flags() | Qt.ItemFlag.ItemIsAutoTristate)
    item.setCheckState(0, Qt.CheckState.Unchecked)
    item.setTextAlignment(1, RIGHT)
    item.setForeground(1, color(Ink.FAINT))
    if parent:
        parent.addChild(item)
    return item
