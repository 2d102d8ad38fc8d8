"""What a trace holds of the files that a trial made."""

import base64
import gzip
import io
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from skillopt.core.secrets import Redactor
from skillopt.trial import deliverables as limits
from skillopt.trial.cleaner import TRACE_CHARS, Cleaner
from skillopt.trial.deliverables import deliverables
from skillopt.trial.produced import diffs, parsers
from skillopt.trial.workspace import FileChange
from tests.support import documents
from tests.support.trial import write

SECRET = "token-4f9a1c77e2"


class Folder:
    """Stands in for a workspace: everything in it is new, unless `before` has it."""

    def __init__(self, root, files, before=None):
        self.path, self._before = write(root / "now", files), write(root / "before", before or {})

    def changes(self):
        for file in self.path.rglob("*"):
            path = file.relative_to(self.path).as_posix()
            if (self._before / path).is_file():
                yield FileChange(path, "changed", self._before / path)
            elif file.is_symlink() or not file.is_dir():
                yield FileChange(path, "created")

    def steps(self, said="", clean=None):
        return list(deliverables(self, clean or Cleaner(Redactor([SECRET])), said))

    def files(self, **options):
        return {step.name: step for step in self.steps(**options) if step.kind == "file"}


@pytest.mark.parametrize(("line", "count"), [("row {:07}, fine\n", 300_000), ("same\n", 300_000), ("{},", 700_000)])
def test_changes_far_apart_in_a_huge_file_are_all_that_is_shown(tmp_path, line, count):
    lines = [line.format(number) for number in range(count)]
    before, places = "".join(lines), [count // 2] if "\n" not in line else [5, count // 2, count - 5]
    for place in places:
        lines[place] = f"EDIT-{place}" + line[-1]
    step = Folder(tmp_path, {"data": "".join(lines)}, {"data": before}).files()["data"]
    assert all(f"EDIT-{place}" in step.output for place in places)
    assert len(step.output) < 1500 and step.partial


def test_a_small_changed_file_comes_as_a_diff_and_whole(tmp_path):
    step = Folder(tmp_path, {"a": "one\n2\nthree\n"}, {"a": "one\r\ntwo\r\nthree\r\n"}).files()["a"]
    assert "[The line endings changed.]\n@@ line 2 @@\n one\n-two\n+2\n three" in step.output
    assert step.output.endswith("one\n2\nthree\n") and not step.partial


@given(*[st.lists(st.sampled_from("abc"), max_size=30)] * 2)
def test_the_changes_turn_the_old_text_into_the_new(old, new):
    patched = list(old)
    for removed, added in reversed(list(diffs._changes(old, new))):
        patched[removed] = new[added]
    assert patched == new


def test_a_changed_document_shows_its_change(tmp_path):
    clauses = [f"Clause {number} stands." for number in range(500)]
    before = documents.word(*clauses)
    clauses[250] = "Clause 250 is void."
    step = Folder(tmp_path, {"a.docx": documents.word(*clauses)}, {"a.docx": before}).files()["a.docx"]
    assert "\n-Clause 250 stands.\n+Clause 250 is void.\n" in step.output


def test_long_sheets_do_not_hide_the_short_one_between_them(tmp_path):
    output = Folder(tmp_path, {"a.xlsx": documents.workbook(rows=5000)}).files()["a.xlsx"].output
    assert "C7: Excludes VAT" in output and "A5000: 4999" in output and len(output) < 66_000


def test_a_large_transparent_image_is_shrunk_and_put_on_white(tmp_path):
    clear = documents.image(size=(3000, 1500), colour=(0, 0, 0, 0), mode="RGBA")
    file, picture = Folder(tmp_path, {"logo.png": clear}).steps()
    shown = Image.open(io.BytesIO(base64.b64decode(picture.data)))
    assert (shown.size, shown.getpixel((9, 9))) == ((1280, 640), (255, 255, 255))
    assert (file.output, base64.b64decode(file.data)) == ("[PNG image, 3000 x 1500 pixels]", clear)


def test_bad_files_are_named_for_what_they_are(tmp_path):
    made = {
        "bomb.docx": documents.archive({"word/document.xml": [bytes(1_000_000)] * 201}),
        "cut.xlsx": documents.workbook()[:900],
        "cut.pdf": documents.pdf("x")[:40],
        "text.docx": "# Only Markdown",
        "model.bin": b"\1\0",
    }
    folder = Folder(tmp_path, made)
    os.mkfifo(folder.path / "pipe.pdf")
    (folder.path / "link.docx").symlink_to(write(tmp_path, {"outside": "OUTSIDE"}) / "outside")
    files = folder.files()
    assert {name: (step.output.split(":")[0], step.partial) for name, step in files.items()} == {
        "bomb.docx": ("[not read", True),
        "cut.xlsx": ("[damaged", False),
        "cut.pdf": ("[not read", True),
        "text.docx": ("[damaged", False),
        "model.bin": ("[binary, 2 bytes]", True),
        "pipe.pdf": ("[not a regular file]", False),
        "link.docx": (f"[a link to {tmp_path}/outside]", False),
    }
    assert "201,000,000" in files["bomb.docx"].output and not files["link.docx"].data


@pytest.mark.parametrize(
    ("limit", "value"),
    [("FILE_S", 0.001), ("TRIAL_S", 0), ("MOST_FILES", 0), ("MEMORY_BYTES", 100_000_000)],
)
def test_a_parser_is_held_to_its_limits(tmp_path, monkeypatch, limit, value):
    if limit == "MEMORY_BYTES" and sys.platform == "darwin":
        pytest.skip("macOS limits no memory")
    monkeypatch.setattr(parsers, limit, value)
    (step,) = Folder(tmp_path, {"wide.png": documents.image(size=(5000, 5000), colour=0, mode="1")}).steps()
    assert step.output.startswith("[not read") and step.partial


def test_no_secret_is_shown_or_kept(tmp_path):
    made = {
        "notes.txt": f"key {SECRET}",
        "wide.txt": SECRET.encode("utf-16"),
        "blob": b"\0" + SECRET.encode(),
        "env.gz": gzip.compress(SECRET.encode() * 9),
        "env.zip": documents.archive({"env": [SECRET.encode() * 9]}),
        "author.docx": documents.word("Harmless", author=SECRET),
        "page.pdf": documents.pdf(SECRET),
        "changed": "none",
        "clean.txt": "fine",
    }
    steps = Folder(tmp_path, made, {"changed": SECRET}).steps()
    assert {step.name for step in steps if step.data} == {"clean.txt", "changed"}
    assert SECRET not in repr(steps)
    redacted = {step.name for step in steps if "[redacted]" in step.output}
    assert redacted == {"notes.txt", "wide.txt", "page.pdf", "changed"}


def test_what_matters_is_not_crowded_out(tmp_path):
    crowds = ("node_modules/p{}/index.js", ".venv/lib/m{}.py", "__pycache__/m{}.pyc", "build/c{}.js", "rows/{}.json")
    noise = {pattern.format(number): "x" for pattern in crowds for number in range(210)}
    wanted = {"out/a/b/c/report.md": "The report. " * 3000, "build/site/a/index.js": "named"}
    full = Cleaner(str)
    full.step("x" * TRACE_CHARS, TRACE_CHARS)
    files = Folder(tmp_path, noise | wanted | {"run.log": "line\n" * 10**6}).files(said="See index.js.", clean=full)
    assert {name: files[name].output for name in wanted} == wanted
    assert next(iter(files)) == "build/site/a/index.js" and len(files) == 201
    assert "210 in node_modules/" in files["[853 more files]"].output


def test_packages_that_are_left_out_hide_nothing_that_matters(tmp_path):
    steps = Folder(tmp_path, {"node_modules/a/README.md": "x", "README.md": "y"}).steps(said="Write README.md")
    assert [(step.name, step.partial) for step in steps] == [("README.md", False), ("[1 more files]", False)]


def test_files_are_kept_within_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "KEPT_FILE_BYTES", 10)
    monkeypatch.setattr(limits, "KEPT_TRIAL_BYTES", 15)
    files = Folder(tmp_path, {"a": "x" * 11, "b": "x" * 10, "c": "x" * 6, "d": "x" * 5}).files()
    assert [name for name, step in files.items() if step.data] == ["b", "d"]


def test_an_actor_imports_no_parser():
    heavy = "{'docx', 'openpyxl', 'pptx', 'pypdf', 'pypdfium2', 'PIL', 'lxml'}"
    code = f"import sys, skillopt.trial.deliverables; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
