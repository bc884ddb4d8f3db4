"""Find the image that a row's cells name or hold."""

import base64
import math
import os
import re
from pathlib import Path
from typing import Any
from unicodedata import normalize

from secondguess.storage.images import ImageError, Original

_IMAGE_NAME = re.compile(r".\.(png|jpe?g|jfif|webp|gif|bmp|tiff?|avif|heic|jp2|p[pgb]m|svg)$", re.I)
_URL = re.compile(r"(https?|ftp|s3|gs|hf)://", re.I)
_DATA_URL = re.compile(r"data:image/[\w.+-]+;base64,", re.I)

Cell = str | bytes  # a path or a URL, or an image's content


def filled(values: list[Any]) -> list[Cell]:
    """Return the cells that are not empty. `datasets` stores an image as its bytes and its path."""
    cells: list[Cell] = []
    for value in values:
        if isinstance(value, dict):
            value = value.get("bytes") or value.get("path") or value.get("url")
        if isinstance(value, bytes):
            cells.append(value)
        elif value is not None and not (isinstance(value, float) and math.isnan(value)):
            cells.append(str(value).strip())
    return [*filter(None, cells)]


def is_image(cell: Cell) -> bool:
    """Tell an image from a caption, a number or a container's name in a column called `image`."""
    if isinstance(cell, bytes):
        return True
    return bool(_URL.match(cell) or _DATA_URL.match(cell) or _IMAGE_NAME.search(cell))


def original_of(place: str, cells: list[Cell], folder: Path | None) -> Original:
    """Return a row's image. A relative path starts at `folder`, and the Hub has none."""
    if len(cells) > 1:
        raise ImageError(
            place, f"there are {len(cells)} images, and a question takes one. Join them in a file."
        )
    if isinstance(cell := cells[0], bytes):
        return Original(place, cell)
    if header := _DATA_URL.match(cell):
        try:
            return Original(place, base64.b64decode(cell[header.end() :]))
        except ValueError:
            raise ImageError(place, "the image's base64 is incomplete. Encode it again.") from None
    if _URL.match(cell) or folder is None:
        raise ImageError(
            place,
            f"the image is at {cell[:120]}, and nothing is fetched from there. Download it, and "
            "give its path in a file of questions.",
        )
    if cell.startswith("~/"):
        return Original(place, Path(cell).expanduser())
    # Windows writes backslashes, and macOS may write an accent apart from its letter.
    others = (normalize(form, cell.replace("\\", "/")) for form in ("NFC", "NFD"))
    files = [folder / spelling for spelling in (cell, *others)]
    return Original(place, next(filter(os.path.exists, files), files[0]))
