"""`pyqtSignal`, whose type stub demands an argument that is in fact optional."""

from collections.abc import Callable

from PyQt6.QtCore import pyqtSignal

Signal: Callable[..., pyqtSignal] = pyqtSignal
