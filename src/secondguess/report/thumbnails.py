"""This module shrinks the questions' images, so that the page can hold them and stay small."""

import base64
import io
from collections.abc import Iterable

from secondguess.storage.images import flattened

BUDGET = 2_000_000  # characters, for all thumbnails of a page
_SIDE, _SMALLER_SIDE = 192, 96  # pixels
_MANY = 300  # images, from which they get the smaller side


def _thumbnail(path: str, side: int) -> str:
    from PIL import Image

    encoded = io.BytesIO()
    with Image.open(path) as image:
        image.draft(
            "RGB", (2 * side, 2 * side)
        )  # A JPEG is then decoded at a fraction of its size.
        small = flattened(image)
    small.thumbnail((side, side))
    small.save(encoded, "WEBP", quality=70)
    return f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def thumbnails(paths: Iterable[str]) -> dict[str, str | None]:
    """Return each distinct image as a data URL, in order until the budget is spent, and then None.

    An image that has been deleted with the work folder is None too.
    """
    found: dict[str, str | None] = dict.fromkeys(filter(None, paths))
    side, left = _SIDE if len(found) <= _MANY else _SMALLER_SIDE, BUDGET
    for path in found:
        try:
            thumbnail = _thumbnail(path, side)
        except OSError:
            continue
        if (left := left - len(thumbnail)) < 0:
            break
        found[path] = thumbnail
    return found
