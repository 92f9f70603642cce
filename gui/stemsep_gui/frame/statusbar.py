"""The bar at the bottom: what separates and how fast, and how much is left."""

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QFrame

from stemsep.app.session import ChainStatus
from stemsep.errors import counted
from stemsep.registry import BACKENDS
from stemsep_gui.actions import Actions
from stemsep_gui.look.controls import RIGHT, Button, Label, Line, row, tooltip
from stemsep_gui.look.theme import MARGIN, Ink, font
from stemsep_gui.look.words import for_the_window, time_left
from stemsep_gui.queue.row import State
from stemsep_gui.queue.tally import MISSING
from stemsep_gui.sound.player import Player
from stemsep_gui.workspace import Workspace

REFRESH = 500  # milliseconds


class StatusBar(QFrame):
    def __init__(self, workspace: Workspace, actions: Actions, player: Player) -> None:
        super().__init__()
        self.setObjectName("status")
        self._workspace, self._player = workspace, player
        self.engine = Button("Starting", actions.gpu.trigger, "quiet")
        self.speed = Label(ink=Ink.DIM, face=font(12))
        self.sound = Line(ink=Ink.ACCENT, face=font(12))
        self.sound.setAlignment(RIGHT)
        self.summary = Label(ink=Ink.DIM, face=font(12))
        layout = row(self.engine, self.speed, self.sound, 8, self.summary)
        layout.setContentsMargins(MARGIN - 8, 3, MARGIN, 3)
        self.setLayout(layout)
        workspace.engine_loader.remarked.connect(self._explain)
        player.changed.connect(self._show_sound)
        timer = QTimer(self)
        timer.timeout.connect(self.refresh)
        timer.start(REFRESH)
        self.refresh()

    def refresh(self) -> None:
        loader = self._workspace.engine_loader
        speed = self._workspace.runner.speed_meter.speed
        text = engine_text(loader.status, self._workspace.runner.busy)
        if maker := loader.neglected_gpu:
            text += f"  ·  Set up your {maker} GPU for full speed"
        if loader.session is None:
            text = "No model yet" if loader.problem or loader.download else "Loading the model…"
        if text != self.engine.accessibleName():
            self.engine.setText(text.replace("&", "&&"))
            self.engine.with_icon("chip").setAccessibleName(text)
        self.speed.setText(f"{speed:.1f}\N{MULTIPLICATION SIGN} real time" if speed else "")
        self.summary.setText(self._summary())
        self._show_sound()

    def _show_sound(self) -> None:
        player = self._player
        waiting = "Playback is waiting for the separation" if player.starved else ""
        self.sound.setText(player.problem or waiting)
        self.sound.setToolTip(tooltip(player.problem))

    def _explain(self, remark: str) -> None:
        self.engine.setToolTip(tooltip(for_the_window(remark)))

    def _summary(self) -> str:
        model, runner = self._workspace.model, self._workspace.runner
        counts = model.tally.counts
        parts = [counted(len(model.tracks), "track")] if model.tracks else []
        for state, word in (State.DONE, "ready"), (MISSING, "missing"), (State.FAILED, "failed"):
            if counts[state]:
                parts.append(f"{counts[state]:,} {word}")
        if model.tally.has_pending and runner.paused:
            parts.append("paused")
        elif seconds := runner.speed_meter.seconds_for(model.tally.unseparated):
            parts.append(f"about {time_left(seconds)}")
        return "  ·  ".join(parts)


def engine_text(status: ChainStatus, busy: bool) -> str:
    titles = {name: entry.title for name, entry in BACKENDS.items()} | {"cluster": "Cluster"}
    name = titles.get(status.backend or "")
    if status.compiling_for:
        where = "the CPU" if status.backend == "cpu" else name
        meanwhile = f"; {'separating' if busy else 'ready'} on {where} meanwhile" if name else ""
        return f"Optimising for your {status.compiling_for}{meanwhile}"
    return f"{name}  ·  {status.device}" if name else "Starting the engine…"
