"""The difference between two versions, file by file."""

from dataclasses import dataclass
from typing import Literal

from skillopt.core.artifact import Manifest
from skillopt.core.files import decoded
from skillopt.core.text import unified_diff
from skillopt.store.store import Store


@dataclass(frozen=True)
class FileDiff:
    path: str
    lines: list[str] | None  # as `patch` takes them; None for a binary file, or one whose text the store lacks
    change: Literal["changed", "created", "removed"] = "changed"


def file_diffs(
    store: Store, entry: str, before: Manifest, after: Manifest, labels: tuple[str, str] = ("", "")
) -> list[FileDiff]:
    """`labels` follow the paths in each header."""

    def lines(path: str, old: str | None, new: str | None) -> list[str]:
        names = [
            f"{side}/{path}\t{label}" if text is not None else "/dev/null"
            for side, label, text in zip("ab", labels, (old, new), strict=True)
        ]
        return unified_diff(old or "", new or "", *names)

    diffs = [FileDiff(entry, lines(entry, before.text, after.text))] if before.text != after.text else []
    for path in before.differing(after):
        present = [manifest for manifest in (before, after) if path in manifest.hashes]
        texts = [_text(store, manifest, path) for manifest in present]
        if None in texts:
            diffs.append(FileDiff(path, None))
        elif len(texts) == 2:
            diffs.append(FileDiff(path, lines(path, texts[0], texts[1])))
        elif path in after.hashes:
            diffs.append(FileDiff(path, lines(path, None, texts[0]), "created"))
        else:
            diffs.append(FileDiff(path, lines(path, texts[0], None), "removed"))
    return diffs


def _text(store: Store, manifest: Manifest, path: str) -> str | None:
    data = store.file_of(manifest, path)
    return None if data is None else decoded(data)
