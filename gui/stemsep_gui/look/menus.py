"""Making the entries of menus."""

from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QMenu


def add_action(menu: QMenu, text: str, *keys: str | QKeySequence.StandardKey) -> QAction:
    action = QAction(text, menu)
    action.setShortcuts([QKeySequence(key) for key in keys])
    action.setIconText(text.replace("&", "").rstrip("…"))
    menu.addAction(action)
    return action
