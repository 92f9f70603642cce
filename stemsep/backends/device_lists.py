"""From a `-d` that names several devices to the `-d` of each."""

from stemsep.backends import hardware
from stemsep.backends.devices import parse_device


def split_devices(text: str) -> list[str]:
    """`all` is every graphics card. With fewer than two, it is `auto`."""
    if text.strip().lower() == "all":
        cards = [f"migraphx:{gpu.number}" for gpu in hardware.amd_gpus() if _is_card(gpu)]
        cards += [f"cuda:{gpu.number}" for gpu in hardware.nvidia_gpus() if _is_card(gpu)]
        return cards if len(cards) > 1 else ["auto"]
    parts = [part for part in text.replace(";", ",").split(",") if part.strip()] or [text]
    return list({parse_device(part): part.strip() for part in parts}.values())


def _is_card(gpu: hardware.Gpu) -> bool:
    """An integrated GPU would keep the last track waiting for longer than it ever helps."""
    return gpu.number is not None and not gpu.integrated
