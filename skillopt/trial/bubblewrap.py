"""The Linux sandbox: what a trial's processes see of the machine."""

import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from skillopt.core.errors import InputError

WORKSPACE = "/workspace"
HOME = "/home/agent"
TOOLS = "/opt/skillopt"
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
ITS_OWN = ("/", "/etc", "/home", "/opt", "/tmp", "/proc", "/dev", WORKSPACE)  # nothing may be shown in their place
USER_FILES = {"passwd": f"agent:x:1000:1000::{HOME}:/bin/bash\n", "group": "agent:x:1000:\n"}

_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "nix/store")
# Not all of /etc: it holds keys and tokens, and a trial that root starts could read them.
_ETC = (
    *("hosts", "resolv.conf", "nsswitch.conf", "gai.conf", "services", "protocols", "localtime", "os-release"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "pki/ca-trust", "pki/tls/certs"),
    *("crypto-policies", "alternatives", "ld.so.*", "mime.types", "fonts", "java*", "python3*", "perl", "R"),
    *("texmf", "libreoffice", "ImageMagick*", "chromium*"),
)


def find_bwrap() -> str:
    if found := shutil.which("bwrap"):
        return found
    raise InputError(
        "No sandbox: bubblewrap is not installed. Install it (`apt install bubblewrap`, `dnf install bubblewrap`), "
        "or set runner.sandbox: none to let the agent act on this machine with your rights."
    )


def system_paths() -> list[Path]:
    top = [Path("/", name) for name in _SYSTEM]
    return [path for path in (*top, *(path for name in _ETC for path in Path("/etc").glob(name))) if path.exists()]


def is_system(path: Path) -> bool:
    return any(path.is_relative_to(f"/{name}") for name in _SYSTEM)


def isolation(bwrap: str) -> list[str]:
    return [
        bwrap,
        *("--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
        *("--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts", "--hostname", "localhost"),
        *("--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"),
    ]


def read_only(visible: Mapping[Path, Path], hidden: Iterable[Path]) -> list[str]:
    """Show at each place its source, and cover the hidden paths that lie within one."""
    real_hidden = {path.resolve() for path in hidden if path.exists()} if visible else set()
    options = {}
    for path, source in visible.items():
        real = source.resolve()
        if path.parent == Path("/") and real.is_relative_to("/usr") and path.is_symlink():
            options[path] = ["--symlink", str(real), str(path)]
            continue
        options[path] = ["--ro-bind", str(real), str(path)]
        for secret in real_hidden:
            if secret != real and secret.is_relative_to(real):
                place = path / secret.relative_to(real)
                cover = ["--tmpfs"] if secret.is_dir() else ["--ro-bind", "/dev/null"]
                options.setdefault(place, [*cover, str(place)])
    return [option for path in sorted(options) for option in options[path]]


def symlinks(links: Mapping[Path, Path]) -> list[str]:
    """Relative, since bubblewrap may follow one while the root is not yet the sandbox's."""
    return [part for link, to in links.items() for part in ("--symlink", os.path.relpath(to, link.parent), str(link))]


def under_init(argv: Sequence[str]) -> list[str]:
    """With a shell as pid 1, orphans are reaped, and bubblewrap returns only when every process is gone."""
    return ["--", "/bin/sh", "-c", 'trap : INT; "$@"; exit $?', "init", *argv]


def shell_script(*, network: bool, unset: Iterable[str]) -> str:
    """The agent's shell: a second sandbox within the first, since the CLI needs the network and the credentials.

    From a user namespace of its own, a command cannot read the CLI's environment in /proc.
    """
    argv = [f"{TOOLS}/bwrap", "--unshare-user", "--dev-bind", "/", "/", "--tmpfs", f"{TOOLS}/private"]
    argv += [] if network else ["--unshare-net"]
    unsets = "".join(f"unset {shlex.quote(name)}\n" for name in unset)
    return f'#!/bin/sh\n{unsets}exec {shlex.join(argv)} -- bash "$@"\n'
