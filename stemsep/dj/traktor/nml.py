"""NML as XML: safe to read, and written as Traktor writes it."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

from stemsep.errors import StemsepError

MAX_BYTES = 1 << 30  # about 700,000 tracks
MAX_DEPTH = 100
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="no" ?>\n'
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_nml(path: Path) -> Element:
    def refuse_doctype(*_: object) -> None:
        raise StemsepError(
            f"{path} has a DOCTYPE, which Traktor never writes and which can hide entity tricks; "
            "export it from Traktor again."
        )

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        if path.stat().st_size > MAX_BYTES:
            raise StemsepError(f"{path} is larger than the limit of 1 GB; export a playlist.")
        with path.open("rb") as file:
            while data := file.read(1 << 20):
                parser.Parse(data)
        parser.Parse(b"", True)
    except FileNotFoundError as error:
        raise StemsepError(f"{path} does not exist.") from error
    except OSError as error:
        raise StemsepError(f"{path} cannot be read: {error.strerror or error}.") from error
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise StemsepError(f"{path} is not an NML file, or is damaged ({error}).") from error
    root = builder.close()
    if root.tag != "NML":
        raise StemsepError(f"{path} is not a Traktor NML file: it starts with <{root.tag}>.")
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element if len(child)]
    if level:
        raise StemsepError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels.")
    return root


def nml_bytes(root: Element) -> bytes:
    text = tostring(root, "unicode", short_empty_elements=False)
    return (_DECLARATION + _NOT_XML.sub("\ufffd", text) + "\n").encode()
