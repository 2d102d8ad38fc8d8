"""A zip file that is no Office document."""

import io
import zipfile

from skillopt.trial.produced.parsed import Parsed


def read(data: bytes) -> Parsed:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [f"{member.filename} ({member.file_size:,} bytes)" for member in archive.infolist()]
    return Parsed(["\n".join(["[A zip archive. Only the names of its files are shown.]", *names])])
