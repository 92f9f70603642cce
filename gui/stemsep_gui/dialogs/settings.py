"""The settings. Only what was changed is written, so the rest of the file stays as it is."""

import sys

from PyQt6.QtWidgets import QSpinBox, QWidget

from stemsep.errors import StemsepError
from stemsep_gui.dialogs.common import Dialog
from stemsep_gui.dialogs.fields import Choice, FolderField, form
from stemsep_gui.look.controls import STRETCH, Button, Paragraph, row
from stemsep_gui.look.theme import Ink
from stemsep_gui.preferences import AUDIO_FORMATS, KINDS, Preferences, kind_changes
from stemsep_models import CATALOG

QUALITIES = {
    "fast": "Fast: a little rougher",
    "balanced": "Balanced",
    "best": "Best: a little cleaner, four times as slow",
}
MODELS = {"": "As the quality suggests"} | {
    name: f"{name}: {entry.summary}" for name, entry in CATALOG.items()
}
_AMD = {"migraphx": "AMD GPU, through MIGraphX", "rocm": "AMD GPU, through ROCm"}
DEVICES = {
    "auto": "Automatic: the fastest that works",
    **(_AMD if sys.platform == "linux" else {}),
    "webgpu": "Any GPU, through WebGPU",
    "cpu": "CPU only",
}
CODECS = {"aac": "AAC: small", "alac": "ALAC: lossless"}


class SettingsDialog(Dialog):
    def __init__(self, parent: QWidget, preferences: Preferences) -> None:
        super().__init__(parent, "Settings", 600)
        self._preferences, choices = preferences, preferences.choices
        self.out = FolderField(choices.out)
        self.kind = Choice(KINDS, preferences.kind)
        self.format = Choice(AUDIO_FORMATS, preferences.audio_format)
        self.codec = Choice(CODECS, choices.output.codec)
        self.quality = Choice(QUALITIES, choices.preset)
        self.model = Choice(MODELS, preferences.stored.get("model", ""))
        self.device = Choice(DEVICES, choices.runtime.device)
        self.repo = FolderField(choices.runtime.repo, "None: models are downloaded")
        self.watch = FolderField(
            choices.watch_folder, "None: choose one to separate what lands in it"
        )
        self.store = QSpinBox()
        self.store.setRange(0, 10_000)
        self.store.setSuffix(" GB, for playing and exporting again")
        self.store.setValue(preferences.store_gb)
        self.error = Paragraph(ink=Ink.BAD)
        self.error.hide()
        fields = form(
            {
                "Output": {
                    "Folder": self.out,
                    "Make": self.kind,
                    "Stem files": self.codec,
                    "Separate files": self.format,
                },
                "Separation": {
                    "Quality": self.quality,
                    "Model": self.model,
                    "Device": self.device,
                    "Model folder": self.repo,
                },
                "Library": {"Watch folder": self.watch, "Keep recent stems": self.store},
            }
        )
        buttons = row(STRETCH, Button("Cancel", self.reject), self.main_button("Save"))
        self.lay_out(fields, self.error, 4, buttons)
        self._at_first = self._values()

    def accept(self) -> None:
        values = self._values()
        changes = {key: value for key, value in values.items() if value != self._at_first[key]}
        if changes.keys() & {"format", "two_stems"}:
            changes |= kind_changes(self.kind.value, self.format.value)
        try:
            if (folder := self.watch.value) and not folder.is_dir():
                raise StemsepError(f"Cannot watch {folder}: there is no such folder.")
            own = {"audio_format": self.format.value, "store_gb": self.store.value()}
            self._preferences.save(changes, **own)
        except StemsepError as error:
            self.error.setText(str(error))
            self.error.show()
        else:
            super().accept()

    def _values(self) -> dict[str, object]:
        return kind_changes(self.kind.value, self.format.value) | {
            "out": self.out.value,
            "codec": self.codec.value,
            "preset": self.quality.value,
            "model": self.model.value or None,
            "device": self.device.value,
            "repo": self.repo.value,
            "watch_folder": self.watch.value,
        }
