"""Removes the parts of Qt that the window does not use: python trim_qt.py SITE-PACKAGES"""

import re
import shutil
import sys
from pathlib import Path

PLUGINS = ("iconengines", "imageformats", "multimedia", "platform", "styles", "wayland", "xcbgl")


def trim(site: Path) -> None:
    pyqt = site / "PyQt6"
    source = "".join(path.read_text("utf-8") for path in (site / "stemsep_gui").rglob("*.py"))
    used = set(re.findall(r"PyQt6\.(Qt\w+)", source))
    for module in pyqt.glob("Q*.*"):
        if module.name.partition(".")[0] not in used:
            module.unlink()
    plugins = [each for each in pyqt.glob("Qt6/plugins/*") if not each.name.startswith(PLUGINS)]
    extras = [pyqt / name for name in ("bindings", "Qt6/qml", "Qt6/qsci", "Qt6/translations")]
    for folder in (*plugins, *extras):
        shutil.rmtree(folder)
    for pdf_reader in pyqt.glob("Qt6/plugins/imageformats/*qpdf.*"):
        pdf_reader.unlink()

    # A binary holds the names of the libraries that it loads, on Linux and Windows alike.
    unused = {*pyqt.glob("Qt6/lib/libQt6*"), *pyqt.glob("Qt6/bin/Qt6*")}
    needed = [path for path in pyqt.rglob("*") if path.is_file() and path not in unused]
    while needed:
        content = needed.pop().read_bytes()
        named = {library for library in unused if library.name.encode() in content}
        unused -= named
        needed += named
    for library in unused:
        library.unlink()


if __name__ == "__main__":
    trim(Path(sys.argv[1]))
