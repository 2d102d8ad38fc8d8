"""A PDF: the text of its pages, its form's values, and pictures of some pages."""

import io

import pypdfium2
from pypdf import PdfReader

from skillopt.core.pictures import LONGEST_SIDE
from skillopt.core.text import plural
from skillopt.trial.produced.formats.image import encoded
from skillopt.trial.produced.parsed import MOST_PICTURES, Parsed

_MOST_PAGES = 500


def read(data: bytes) -> Parsed:
    with pypdfium2.PdfDocument(data) as document:
        document.init_forms()  # or filled fields are drawn empty
        count = len(document)
        texts = [_text(document[index]) for index in range(min(count, _MOST_PAGES))]
        textless_first = sorted(range(len(texts)), key=lambda index: bool(texts[index]))
        drawn = sorted(textless_first[:MOST_PICTURES])
        pictures = {f"page {index + 1}": _picture(document[index]) for index in drawn}
        metadata = "\n".join(document.get_metadata_dict().values())
    pages = [f"## Page {number}\n{text or '[no text]'}" for number, text in enumerate(texts, 1)]
    sections = [f"[A PDF of {plural(count, 'page')}]", *pages, *_form(data)]
    return Parsed(sections, pictures, partial=count > len(drawn), unpacked=metadata if count == len(texts) else None)


def _text(page: pypdfium2.PdfPage) -> str:
    text: str = page.get_textpage().get_text_range()
    return text.replace("\r\n", "\n").strip()


def _picture(page: pypdfium2.PdfPage) -> str:
    return encoded(page.render(scale=LONGEST_SIDE / max(page.get_size())).to_pil())


def _form(data: bytes) -> list[str]:
    try:
        fields = PdfReader(io.BytesIO(data)).get_fields() or {}
    except Exception:  # PDFium, like a viewer, opens files that pypdf does not
        return []
    lines = [f"{name}: {field.get('/V', '')}" for name, field in fields.items()]
    return ["\n".join(["## Form fields", *lines])] if lines else []
