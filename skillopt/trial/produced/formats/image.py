"""Images, in a form and size that models take."""

import base64
import io
import zipfile
from contextlib import suppress

from PIL import Image, ImageOps

from skillopt.core.pictures import LONGEST_SIDE, MOST_BYTES
from skillopt.trial.produced.parsed import MOST_PICTURES, Parsed

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")  # for some others, Pillow would start a program


def read(data: bytes) -> Parsed:
    with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
        frames = getattr(image, "n_frames", 1)
        about = f"{image.format} image, {image.width} x {image.height} pixels"
        about += f", {frames} frames, of which the first is shown" if frames > 1 else ""
        image.load()
        is_plain = image.format in ("PNG", "JPEG") and image.mode in ("RGB", "L") and frames == 1
        fits = len(data) <= MOST_BYTES and max(image.size) <= LONGEST_SIDE
        picture = base64.b64encode(data).decode() if is_plain and fits else encoded(image)
        metadata = "\n".join(map(str, image.info.values()))
    return Parsed([f"[{about}]"], {"": picture}, partial=frames > 1, unpacked=metadata)


def encoded(image: Image.Image) -> str:
    """Upright and on white. A PNG keeps small print sharp; a photograph fits only as a JPEG."""
    image.thumbnail((2 * LONGEST_SIDE, 2 * LONGEST_SIDE))  # before the copies below are made
    upright = (ImageOps.exif_transpose(image) or image).convert("RGBA")
    upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    flat = Image.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    for form, quality in (("PNG", None), ("JPEG", 85), ("JPEG", 50), ("JPEG", 10)):
        flat.save(saved := io.BytesIO(), form, quality=quality)
        if saved.tell() <= MOST_BYTES:
            return base64.b64encode(saved.getvalue()).decode()
    raise ValueError("the picture is too large")


def embedded(data: bytes) -> dict[str, str]:
    """The largest pictures in an Office file. The small ones are mostly logos."""
    pictures = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        media = [member for member in archive.infolist() if "/media/" in member.filename]
        for member in sorted(media, key=lambda member: -member.file_size)[:MOST_PICTURES]:
            with suppress(OSError, ValueError, Image.DecompressionBombError):  # such as a video or a drawing
                pictures[f"embedded {member.filename.rpartition('/')[2]}"] = read(archive.read(member)).pictures[""]
    return pictures
