"""Joins the header, the console, the player and the Play and View menus."""

from functools import partial

from PyQt6.QtWidgets import QStackedWidget, QWidget

from stemsep_gui.actions import Actions
from stemsep_gui.deck.console import Console
from stemsep_gui.deck.header import Header
from stemsep_gui.deck.loader import Loader
from stemsep_gui.deck.mixer import VOCALS, Mixer
from stemsep_gui.deck.placeholder import Placeholder
from stemsep_gui.deck.timeline import Timeline
from stemsep_gui.look.controls import column
from stemsep_gui.queue.track import Track
from stemsep_gui.sound.player import Player
from stemsep_gui.workspace import Workspace

SKIP = 5  # seconds for Left and Right, unless the view is close
DEFAULT_LOOP_BEATS = 8


class Deck(QWidget):
    def __init__(self, workspace: Workspace, actions: Actions) -> None:
        super().__init__()
        self._workspace, self._actions = workspace, actions
        self.player, self.mixer, self.timeline = Player(), Mixer(), Timeline()
        self.loader = Loader(workspace.background)
        self.header = Header(actions, workspace.covers)
        self.console = Console(actions, self.player, self.mixer, self.timeline)
        self.placeholder = Placeholder(actions)
        self._body = QStackedWidget()
        self._body.addWidget(self.placeholder)
        self._body.addWidget(self.console)
        self.setLayout(column(self.header, self._body, spacing=0))
        self._loaded_for: Track | None = None

        self.loader.loaded.connect(self._load)
        self.loader.peaks_arrived.connect(self.console.lanes.extend)
        self.mixer.changed.connect(self._follow_mixer)
        self.player.changed.connect(self._follow_player)
        self.player.moved.connect(self._show_time)
        self.header.presets.chosen.connect(self.mixer.apply)
        workspace.model.track_changed.connect(self._refresh)
        workspace.store_cleared.connect(self.loader.look_again)
        self._connect_actions()
        self.show_track(None)
        self._load()

    @property
    def track(self) -> Track | None:
        return self.loader.track

    def show_track(self, track: Track | None) -> None:
        self._workspace.listened = track
        self.loader.follow(track)
        self.header.show_track(track)
        self.placeholder.explain(track, self.loader.problem)

    def _refresh(self, track: Track) -> None:
        if track is self.track:
            self.show_track(track)

    def _connect_actions(self) -> None:
        actions, player, timeline = self._actions, self.player, self.timeline
        self._commands = {
            actions.deck.play: lambda: player.set_playing(not player.playing),
            actions.deck.rewind: lambda: player.seek(player.loop[0] if player.loop else 0),
            actions.deck.back: partial(self._skip, -1),
            actions.deck.forward: partial(self._skip, 1),
            actions.deck.loop: self._toggle_loop,
            actions.deck.loop_in: partial(self._loop_here, start=True),
            actions.deck.loop_out: partial(self._loop_here, start=False),
            actions.deck.zoom_in: lambda: timeline.zoom(2, player.position),
            actions.deck.zoom_out: lambda: timeline.zoom(0.5, player.position),
            actions.deck.zoom_fit: timeline.fit,
        }
        for preset, action in actions.deck.presets.items():
            self._commands[action] = partial(self.mixer.apply, preset)
        for index, (mute, solo) in enumerate(
            zip(actions.deck.mutes, actions.deck.solos, strict=True)
        ):
            self._commands[mute] = partial(self.mixer.toggle, index, "muted")
            self._commands[solo] = partial(self.mixer.toggle, index, "solo")
        for action, command in self._commands.items():
            action.triggered.connect(lambda _, command=command: command())

    def _load(self) -> None:
        """Going from track to track keeps playing, as one does when sorting through a crate."""
        stems, playing = self.loader.stems, self.player.playing
        position = self.player.position if self._loaded_for is self.track else 0
        self._loaded_for = self.track
        self.player.load(stems)
        self.console.load(stems)
        self.player.seek(position)
        if playing:
            self.player.set_playing(True)
        self._body.setCurrentWidget(self.console if stems else self.placeholder)
        self.placeholder.explain(self.track, self.loader.problem)
        names = [label.name for label in stems.labels.values()] if stems else []
        for action in (*self._commands, self._actions.export_mix):
            action.setEnabled(stems is not None)
        for group in (self._actions.deck.mutes, self._actions.deck.solos):
            for index, action in enumerate(group):
                action.setVisible(index < len(names))
                action.setText("".join(names[index : index + 1]).replace("&", "&&"))
        self.header.presets.setEnabled(VOCALS in self.mixer.channels)

    def _follow_mixer(self) -> None:
        self.player.set_gains(self.mixer.gains)
        self.header.presets.light(self.mixer.preset)

    def _follow_player(self) -> None:
        playing, actions = self.player.playing, self._actions
        actions.deck.play.setText("&Pause" if playing else "&Play")
        actions.deck.play.setIconText("Pause" if playing else "Play")
        actions.deck.loop.setChecked(self.player.loop is not None)
        actions.export_loop.setEnabled(self.player.loop is not None)
        self.header.show_playing(playing)
        if not playing:
            self.console.rest_meters()

    def _show_time(self) -> None:
        stems = self.player.stems
        rate, frames = (stems.sample_rate, stems.frames) if stems else (1, 0)
        self.header.show_time(self.player.position / rate, frames / rate)

    def _skip(self, direction: int) -> None:
        step = SKIP * self.timeline.sample_rate
        if self.timeline.span < self.timeline.frames:
            step = min(step, round(self.timeline.span / 20))
        self.player.seek(self.player.position + direction * step)

    def _toggle_loop(self) -> None:
        lanes, player = self.console.lanes, self.player
        if player.loop or lanes.region:
            player.set_loop(None if player.loop else lanes.region)
            return
        bpm = (self.track.about.bpm if self.track else None) or 120
        length = round(DEFAULT_LOOP_BEATS * 60 / bpm * self.timeline.sample_rate)
        lanes.set_region(player.position, min(player.position + length, self.timeline.frames))

    def _loop_here(self, start: bool) -> None:
        lanes, here, end = self.console.lanes, self.player.position, self.timeline.frames
        first, last = lanes.region or (0, end)
        if start:
            lanes.set_region(here, last if last > here else end)
        else:
            lanes.set_region(first if first < here else 0, here)
