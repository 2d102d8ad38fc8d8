"""Makes the virtualenv that `pip install` writes to in `runner.setup`, on top of the Python that runs this.

Its text is run by the user's Python, in the sandbox, so it imports only the standard library and suits old versions.
"""

import importlib.util
import os
import site
import sys
import venv
from pathlib import Path


def make_layer(folder: Path) -> None:
    venv.create(str(folder), system_site_packages=True, symlinks=True)
    below = site.getsitepackages() if sys.prefix != sys.base_prefix else []
    below += [site.getusersitepackages()] if site.ENABLE_USER_SITE else []  # the command gets one of its own
    lines = [f"import site; site.addsitedir({path!a})" for path in below]
    if importlib.util.find_spec("pip") is None:  # uv makes none. It runs from its wheel, which saves installing it.
        shelves = (Path(os.__file__).parent / "ensurepip/_bundled", Path("/usr/share/python-wheels"))
        lines += [str(wheel) for shelf in shelves for wheel in shelf.glob("pip-*.whl")][:1]
    (next(folder.glob("lib/*/site-packages")) / "skillopt_layer.pth").write_text("\n".join(lines) + "\n")
    for name in ("pip", "pip3"):
        (folder / "bin" / name).write_text('#!/bin/sh\nexec "${0%/*}/python" -m pip "$@"\n')
        (folder / "bin" / name).chmod(0o755)


if __name__ == "__main__":
    make_layer(Path(sys.argv[1]))
