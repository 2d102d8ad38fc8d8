"""Files packed on the driver and unpacked once on each node, named by their content alone."""

import hashlib
import io
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

from filelock import FileLock

from skillopt.core.digest import digest
from skillopt.core.files import File, files_digest
from skillopt.trial.project import ProjectFile, project_files, unreadable
from skillopt.trial.spec import Bundle
from skillopt.trial.trees import remove_tree


def pack_files(files: Iterable[File], into: Path) -> Bundle | None:
    ordered = sorted(files, key=lambda file: file.path)
    if not ordered:
        return None
    name = files_digest(ordered)
    bundle = Bundle(name, into / f"{name}.tar")
    if not bundle.archive.exists():
        draft = _draft(into)
        with tarfile.open(draft, "w") as archive:
            for file in ordered:
                archive.addfile(_member(file.path, file.mode, len(file.data)), io.BytesIO(file.data))
        draft.replace(bundle.archive)
    return bundle


def pack_project(
    root: Path,
    exclude: Sequence[Path],
    into: Path,
    skill_name: str | None = None,
    is_saved_result: Callable[[Path], bool] = lambda _: False,
) -> Bundle:
    """Leaves out `exclude`, copies of the files that it names, every copy of the skill, and saved results."""
    found = project_files(root, [*exclude, into], skill_name)
    files = [file for file in found if file.link is not None or not is_saved_result(file.source)]
    draft = _draft(into)
    with tarfile.open(draft, "w") as archive:
        name = digest([(ascii(file.path), _add(archive, file), bool(file.mode & 0o100)) for file in files])
    return Bundle(name, draft.replace(into / f"{name}.tar"))


class BundleCache:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def ensure(self, digest: str, fetch: Callable[[], bytes | memoryview]) -> Path:
        """The folder with the bundle's files. Of all threads and processes that ask, one calls `fetch`."""
        folder = self._directory / digest
        if folder.is_dir():
            return folder
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                partial = folder.with_suffix(".partial")
                remove_tree(partial)
                _unpack(fetch(), partial)
                partial.rename(folder)
        return folder


def _draft(into: Path) -> Path:
    into.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=into, suffix=".partial", delete=False) as draft:
        return Path(draft.name)


def _member(path: str, mode: int, size: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(path)
    member.mode, member.size = mode & 0o777, size
    return member


def _add(archive: tarfile.TarFile, file: ProjectFile) -> str:
    """Returns what identifies the content."""
    member = _member(file.path, file.mode, file.size)
    if file.link is not None:
        member.type, member.linkname = tarfile.SYMTYPE, file.link
        archive.addfile(member)
        return ascii(file.link)
    try:
        source = file.source.open("rb")
    except OSError as error:
        raise unreadable(error) from error
    with source:
        archive.addfile(member, source)
        source.seek(0)
        return hashlib.file_digest(source, "sha256").hexdigest()


def _unpack(data: bytes | memoryview, folder: Path) -> None:
    folder.mkdir()
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        # Links come last, so that nothing is written through one.
        for member in sorted(archive, key=tarfile.TarInfo.issym):
            path = PurePosixPath(member.name)
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"{member.name} leads out of its bundle")
            target = folder / path
            target.parent.mkdir(parents=True, exist_ok=True)
            if member.issym():
                target.symlink_to(member.linkname)
            elif content := archive.extractfile(member):
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file)
                target.chmod(member.mode | 0o400)
