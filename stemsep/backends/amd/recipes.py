"""The ways to compile a network, and the order in which they are tried."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from stemsep.backends.amd import store
from stemsep.backends.amd.runtimes import Target
from stemsep.backends.amd.store import CachedProgram, FailedCompile, ProgramKey
from stemsep.backends.failures import Failure
from stemsep.backends.limits import Limit
from stemsep.settings.options import Precision
from stemsep_models.model import Network

GpuPrecision = Literal["fp32", "mixed"]

ATTENTION = {"MIGRAPHX_MLIR_USE_SPECIFIC_OPS": "attention"}
SKIP_RESHAPES = {"MIGRAPHX_DISABLE_PASSES": "rewrite_reshapes"}
NO_MLIR = {"MIGRAPHX_DISABLE_MLIR": "1"}
ROCM_PROVIDER = {"provider": "ROCm"}  # stands for the switches in that back end's failures
WORKAROUNDS = [{}, SKIP_RESHAPES, SKIP_RESHAPES | NO_MLIR]
# These change how long a compile takes or what it prints, but not what its program computes.
UNKEYED = ("TRACE", "TIME_PASSES", "TUNE_LIMIT", "COMPILE_PARALLEL", "PROBLEM_CACHE", "BENCHMARK")


def precisions(wanted: Precision) -> list[GpuPrecision]:
    return [wanted] if wanted == "fp32" or wanted == "mixed" else ["mixed", "fp32"]


def key_for(
    target: Target, network: Network, precision: GpuPrecision, switches: dict[str, str]
) -> ProgramKey:
    graph = f"v{network.graph_version}, {network.segment_length} samples"
    return ProgramKey(
        network.weights_hash, graph, precision, target.gfx, target.rocm, target.build, switches
    )


@dataclass(frozen=True)
class CompilePlan:
    """Where one network stands, read from the cache each time since others change it."""

    target: Target
    network: Network
    precision: Precision
    limit: Limit

    def all_keys(self) -> list[ProgramKey]:
        return [
            self._key(precision, level, attention)
            for precision in precisions(self.precision)
            for level in range(len(WORKAROUNDS))
            for attention in (True, False)
        ]

    def entry(self) -> CachedProgram | None:
        """The best that is cached, wherever it stands: it may have come from another machine."""
        return next(filter(None, map(store.find, self.all_keys())), None)

    def next_key(self) -> ProgramKey:
        """The first recipe that is not known to fail. Raises Failure if none is left."""
        refusals = []
        for key, refusal in self._walk():
            if refusal is None:
                return key
            refusals.append(refusal)
        raise Failure(
            f"its compile failed with every workaround, first: {refusals[0].reason}",
            remedy=f"see {refusals[0].log}; 'stemsep compile --retry' tries again",
        )

    def _walk(self) -> Iterator[tuple[ProgramKey, FailedCompile | None]]:
        choices = precisions(self.precision)
        for precision in choices:
            level, attention = 0, True
            while level < len(WORKAROUNDS):
                key = self._key(precision, level, attention)
                refusal = self._refusal(key)
                yield key, refusal
                wrong = refusal is not None and refusal.wrong
                if wrong and key != self._key(precision, level, False):
                    attention = False
                elif wrong and precision != choices[-1]:
                    break  # fp16 is too coarse here, and no workaround helps with that
                else:
                    level += 1

    def _refusal(self, key: ProgramKey) -> FailedCompile | None:
        refusal = store.find_refusal(key)
        if refusal is not None and refusal.limit is not None:
            seconds, memory = refusal.limit
            if self.limit.seconds > seconds or self.limit.memory > memory:
                return None
        return refusal

    def _key(self, precision: GpuPrecision, level: int, attention: bool) -> ProgramKey:
        switches = dict(WORKAROUNDS[level])
        if attention and not NO_MLIR.keys() & switches:
            switches |= ATTENTION
        for name, value in os.environ.items():
            if name.startswith("MIGRAPHX_") and not any(word in name for word in UNKEYED):
                both = name in SKIP_RESHAPES and name in switches
                switches[name] = f"{value},{switches[name]}" if both else value
        return key_for(self.target, self.network, precision, switches)


def describe(key: ProgramKey) -> str:
    words = ["mixed precision" if key.precision == "mixed" else "fp32"]
    if key.switches == ROCM_PROVIDER:
        words.append("on the ROCm provider")
    elif NO_MLIR.keys() & key.switches:
        words.append("without MLIR")
    elif SKIP_RESHAPES.keys() & key.switches:
        words.append("without rewrite_reshapes")
    elif not ATTENTION.keys() & key.switches:
        words.append("without fused attention")
    return ", ".join(words)
