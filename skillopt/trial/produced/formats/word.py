"""A Word document. python-docx's own `text` leaves out tracked changes and text boxes, so this walks its elements."""

import io
import re
from typing import Any

import docx
from docx.opc.oxml import parse_xml
from docx.oxml.ns import qn

from skillopt.trial.produced.formats.image import embedded
from skillopt.trial.produced.parsed import Parsed

_OTHER_PARTS = re.compile(r"/word/(header|footer|footnotes|endnotes|comments)\d*\.xml")
_MARKS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:noBreakHyphen"): "-", qn("w:numPr"): "- "}
_TRACKED = {qn("w:ins"): "inserted", qn("w:del"): "deleted", qn("w:moveTo"): "moved here", qn("w:moveFrom"): "moved"}
_SKIPPED = (qn("w:tabs"), "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback")  # which repeats


def read(data: bytes) -> Parsed:
    document = docx.Document(io.BytesIO(data))
    sections = ["[A Word document. Fonts and layout are not shown.]", _text(document.element.body).strip()]
    for part in sorted(document.part.package.iter_parts(), key=lambda part: part.partname):
        if (found := _OTHER_PARTS.fullmatch(part.partname)) and (text := _text(parse_xml(part.blob)).strip()):
            sections.append(f"## {found[1].capitalize()}\n{text}")
    return Parsed(sections, embedded(data))


def _text(element: Any) -> str:
    tag = element.tag
    if tag in (qn("w:t"), qn("w:delText"), qn("m:t")):
        return element.text or ""
    if tag == qn("w:instrText"):
        return f"[field {element.text}]"
    if tag == qn("w:pStyle"):
        return f"[{element.get(qn('w:val'))}] "
    if tag in _SKIPPED:
        return ""
    inner = "".join(map(_text, element))
    if tag in _TRACKED:
        return inner and f"[{_TRACKED[tag]}: {inner}]"
    if tag == qn("w:drawing"):
        return f"[drawing]{inner}"
    if tag == qn("w:tc"):
        return " ".join(inner.split()) + " | "
    if tag in (qn("w:p"), qn("w:tr")):
        return inner.removesuffix(" | ") + "\n"
    return _MARKS.get(tag, inner)
