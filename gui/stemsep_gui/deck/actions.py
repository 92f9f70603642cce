"""The deck's menus and their shortcuts."""

from collections.abc import Callable

from PyQt6.QtWidgets import QMenu

from stemsep_gui.deck.mixer import PRESETS
from stemsep_gui.look.menus import add_action

MAX_STEMS = 6


class DeckActions:
    def __init__(self, new_menu: Callable[[str], QMenu]) -> None:
        self._play_menu(new_menu("&Play"))
        self._view_menu(new_menu("&View"))

    def _play_menu(self, menu: QMenu) -> None:
        self.play = add_action(menu, "&Play", "Space")
        self.rewind = add_action(menu, "Back to &Start", "Ctrl+Left")
        self.back = add_action(menu, "&Back", "Left")
        self.forward = add_action(menu, "&Forward", "Right")
        menu.addSeparator()
        self.loop = add_action(menu, "&Loop", "L")
        self.loop.setCheckable(True)
        self.loop_in = add_action(menu, "Loop from &Here", "I")
        self.loop_out = add_action(menu, "Loop &to Here", "O")
        menu.addSeparator()
        keys = zip(PRESETS.items(), "QWE", strict=True)
        self.presets = {preset: add_action(menu, name, key) for (preset, name), key in keys}
        mutes, solos = QMenu("&Mute", menu), QMenu("S&olo", menu)
        numbers = range(1, MAX_STEMS + 1)
        self.mutes = [add_action(mutes, f"Stem {number}", f"{number}") for number in numbers]
        self.solos = [add_action(solos, f"Stem {number}", f"Alt+{number}") for number in numbers]
        menu.addMenu(mutes)
        menu.addMenu(solos)

    def _view_menu(self, menu: QMenu) -> None:
        self.zoom_in = add_action(menu, "Zoom &In", "Ctrl++", "Ctrl+=", "+", "=")
        self.zoom_out = add_action(menu, "Zoom &Out", "Ctrl+-", "-")
        self.zoom_fit = add_action(menu, "&Whole Track", "Ctrl+0")
