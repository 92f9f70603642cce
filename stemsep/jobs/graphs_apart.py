"""Models whose graphs are built in another process.

Importing onnx holds the interpreter lock for most of a second, which would freeze a window.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, cast

from stemsep.engine.models import Models
from stemsep.progress import Watcher
from stemsep.system.child_process import run_in_child
from stemsep_models import Graph, Model, Network, Variant


class ModelsApart(Models):
    """Setting `cancel` ends any build."""

    def __init__(self, repo: Path | None, cancel: Event) -> None:
        super().__init__(repo)
        self._cancel = cancel

    def load(self, name: str, watcher: Watcher) -> Model:
        model = super().load(name, watcher)
        networks = (cast(Network, _Network(each, self._cancel)) for each in model.networks)
        return replace(model, networks=tuple(networks))


@dataclass(frozen=True)
class _StandIn:
    """The real thing, except where a subclass says otherwise. Another process gets the real one."""

    real: Any
    cancel: Event

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return cast, (Any, self.real)


class _Network(_StandIn):
    def graph(self, variant: Variant) -> Graph:
        return cast(Graph, _Graph(self.real.graph(variant), self.cancel))


class _Graph(_StandIn):
    def file(self) -> Path:
        return run_in_child(partial(_file, self.real), Watcher(cancel=self.cancel))


def _file(graph: Graph, watcher: Watcher) -> Path:
    return graph.file()
