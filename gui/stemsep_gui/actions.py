"""The menus and their shortcuts. What each action does is connected by the part that does it."""

from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QMainWindow, QMenu, QWidget

from stemsep_gui.deck.mixer import PRESETS
from stemsep_gui.preferences import KINDS

MAX_STEMS = 6
Standard = QKeySequence.StandardKey


class Actions:
    def __init__(self, window: QMainWindow) -> None:
        self._window = window
        self._file_menu(self._menu("&File"))
        self._queue_menu(self._menu("&Queue"))
        self._play_menu(self._menu("&Play"))
        self._view_menu(self._menu("&View"))
        self.about = _add(self._menu("&Help"), "&About stemsep")
        self.about.setMenuRole(QAction.MenuRole.AboutRole)

    def _file_menu(self, menu: QMenu) -> None:
        self.open_files = _add(menu, "&Open Tracks or Playlists…", Standard.Open)
        self.open_folder = _add(menu, "Open &Folder…", "Ctrl+Shift+O")
        self.open_traktor = _add(menu, "Open &Traktor Playlists…", "Ctrl+T")
        menu.addSeparator()
        self.export_as = {kind: _add(menu, f"Export as {name}") for kind, name in KINDS.items()}
        self.export_mix = _add(menu, "Export &Mix…", "Ctrl+E")
        self.export_loop = _add(menu, "Export &Loop…", "Ctrl+Shift+E")
        menu.addSeparator()
        self.settings = _add(menu, "&Settings…", "Ctrl+,")
        self.settings.setMenuRole(QAction.MenuRole.PreferencesRole)
        self.gpu = _add(menu, "&GPU and Storage…", "Ctrl+G")
        menu.addSeparator()
        self.quit = _add(menu, "&Quit", "Ctrl+Q", "Ctrl+W")
        self.quit.setMenuRole(QAction.MenuRole.QuitRole)

    def _queue_menu(self, menu: QMenu) -> None:
        self.run = _add(menu, "&Start", "Ctrl+Return")
        menu.addSeparator()
        self.next = _add(menu, "Separate &Next", "Ctrl+Shift+Up")
        self.up = _add(menu, "Move &Up", "Ctrl+Up")
        self.down = _add(menu, "Move &Down", "Ctrl+Down")
        menu.addSeparator()
        self.cancel = _add(menu, "&Cancel", "Ctrl+.")
        self.retry = _add(menu, "&Retry", "Ctrl+R")
        self.replace = _add(menu, "Re&place Files…")
        self.details = _add(menu, "Show D&etails…", "Ctrl+I")
        self.reveal = _add(menu, "Show in F&older", "Ctrl+Shift+R")
        menu.addSeparator()
        self.remove = _add(menu, "Re&move", "Del", "Backspace")
        self.remove_finished = _add(menu, "Remove Finis&hed")
        menu.addSeparator()
        self.select_all = _add(menu, "Select &All", Standard.SelectAll)
        self.find = _add(menu, "&Find", Standard.Find)

    def _play_menu(self, menu: QMenu) -> None:
        self.play = _add(menu, "&Play", "Space")
        self.rewind = _add(menu, "Back to &Start", "Ctrl+Left")
        self.back = _add(menu, "&Back", "Left")
        self.forward = _add(menu, "&Forward", "Right")
        menu.addSeparator()
        self.loop = _add(menu, "&Loop", "L")
        self.loop.setCheckable(True)
        self.loop_in = _add(menu, "Loop from &Here", "I")
        self.loop_out = _add(menu, "Loop &to Here", "O")
        menu.addSeparator()
        keys = zip(PRESETS.items(), "QWE", strict=True)
        self.presets = {preset: _add(menu, name, key) for (preset, name), key in keys}
        mutes, solos = QMenu("&Mute", menu), QMenu("S&olo", menu)
        numbers = range(1, MAX_STEMS + 1)
        self.mutes = [_add(mutes, f"Stem {number}", f"{number}") for number in numbers]
        self.solos = [_add(solos, f"Stem {number}", f"Alt+{number}") for number in numbers]
        menu.addMenu(mutes)
        menu.addMenu(solos)

    def _view_menu(self, menu: QMenu) -> None:
        self.zoom_in = _add(menu, "Zoom &In", "Ctrl++", "Ctrl+=", "+", "=")
        self.zoom_out = _add(menu, "Zoom &Out", "Ctrl+-", "-")
        self.zoom_fit = _add(menu, "&Whole Track", "Ctrl+0")

    def _menu(self, title: str) -> QMenu:
        menu = QMenu(title, self._window)
        if bar := self._window.menuBar():
            bar.addMenu(menu)
        return menu


def _add(menu: QMenu, text: str, *keys: str | QKeySequence.StandardKey) -> QAction:
    action = QAction(text, menu)
    action.setShortcuts([QKeySequence(key) for key in keys])
    action.setIconText(text.replace("&", "").rstrip("…"))
    menu.addAction(action)
    return action


def menu_of(parent: QWidget, *groups: list[QAction]) -> QMenu:
    menu = QMenu(parent)
    for group in groups:
        menu.addSeparator()
        menu.addActions(group)
    return menu
