"""A user's programs, laid out in a home as their installers do it."""

import shutil
import sys
import zipfile
from pathlib import Path

from tests.support.trial import write

PYTHON = "python{}.{}".format(*sys.version_info)
SITE = f"lib/{PYTHON}/site-packages"


def program(path, text):
    write(path.parent, {path.name: text})
    path.chmod(0o755)
    return path


def python_in_home(home):
    """Reached through a linked folder, as uv's are."""
    folder = home / ".local/share/uv/python/cpython"
    if not folder.exists():
        folder.parent.mkdir(parents=True)
        folder.symlink_to(sys.base_prefix)
    return folder / "bin" / PYTHON


def virtualenv(folder, home, packages):
    python = python_in_home(home)
    write(folder, {"pyvenv.cfg": f"home = {python.parent}\ninclude-system-site-packages = false\n"})
    write(folder / SITE, packages)
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to(python)
    (folder / "bin/python3").symlink_to("python")
    return folder


def editable(name, file, text):
    """The files that an editable install leaves among the packages."""
    info = f"{name}-1.dist-info"
    return {f"{info}/direct_url.json": '{"dir_info": {"editable": true}}', f"{info}/RECORD": f"{file},,", file: text}


def nvm(home):
    """Its `bin`, with a copy of this machine's Node and one global package."""
    folder = write(home / ".nvm/versions/node/v20", {"lib/node_modules/pad/index.js": "module.exports = 'padded'"})
    (folder / "bin").mkdir()
    shutil.copy(Path(shutil.which("node")).resolve(), folder / "bin/node")
    return folder / "bin"


def wheel(folder, name, code):
    info = f"{name}-1.dist-info"
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", code)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
