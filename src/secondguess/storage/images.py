"""Keep a copy of each image of a study, under a name that is a digest of its content.

So a copy's path can go into keys as it is: an edited image is asked again, and a moved one is not.
"""

import contextlib
import hashlib
import io
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from secondguess.errors import UserError, first_line
from secondguess.storage import store

if TYPE_CHECKING:
    from PIL.Image import Image

FOLDER = "results/work/images"
_INDEX = f"{FOLDER}/index.json"
# By Pillow's name, the formats that servers read. A phone's photo is often an MPO, which is a JPEG.
_SUFFIXES = {"PNG": ".png", "JPEG": ".jpg", "MPO": ".jpg", "WEBP": ".webp", "GIF": ".gif"}
_CONVERTED = ("BMP", "TIFF", "AVIF", "JPEG2000", "PPM", "ICO")
_SETTLED = 2  # seconds, after which a further edit is sure to change a file's time
_ORIENTATION = 0x0112  # the EXIF tag


class ImageError(UserError):
    def __init__(self, place: str, fault: str) -> None:
        self.fault = f"{place}: {fault}"
        super().__init__(
            f"{self.fault} To ask without images, set the dataset's `columns: {{image: false}}`."
        )


@dataclass(frozen=True)
class Original:
    """An image as a dataset gives it."""

    place: str  # the row that names it
    source: Path | bytes

    def content(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source
        try:
            return self.source.read_bytes()
        except (OSError, ValueError) as error:
            raise ImageError(
                self.place,
                f"cannot read the image {self.source}: {getattr(error, 'strerror', error)}. "
                "Correct its path, which starts at the folder of the questions' file.",
            ) from None

    @contextlib.contextmanager
    def opened(self, content: bytes) -> Iterator["Image"]:
        """Pillow reads the header at once, and the pixels only when they are used."""
        from PIL import Image, UnidentifiedImageError

        formats = [*_SUFFIXES.keys() - {"MPO"}, *_CONVERTED]
        try:
            with Image.open(io.BytesIO(content), formats=formats) as image:
                yield image
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            what = self.source if isinstance(self.source, Path) else "the embedded file"
            is_unknown = isinstance(error, UnidentifiedImageError)
            cause = "its format is unknown" if is_unknown else first_line(error).rstrip(".")
            raise ImageError(
                self.place, f"{what} is no readable image: {cause}. Save it as PNG or JPEG."
            ) from None

    def name_of(self, content: bytes) -> str:
        with self.opened(content) as image:
            suffix = _SUFFIXES.get(str(image.format), ".png")
        return f"{FOLDER}/{hashlib.sha256(content).hexdigest()[:24]}{suffix}"


def flattened(image: "Image") -> "Image":
    """Return the image as a viewer shows it: upright, on white, and with 8 bits a colour."""
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would make all above 255 white.
        values = np.asarray(image, dtype=np.float64)
        values = (values - values.min()) / (np.ptp(values) or 1)
        image = Image.fromarray((values * 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _is_plain(image: "Image") -> bool:
    """Tell whether every reader of the file sees the same pixels."""
    is_clear = image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255
    return (
        image.format in _SUFFIXES
        and image.mode in {"1", "L", "LA", "P", "RGB", "RGBA"}
        and image.getexif().get(_ORIENTATION, 1) == 1
        and not is_clear
    )


class Images:
    """This names the images of one dataset, and copies them on request.

    Every job plans again. So the job that copies notes each file's name beside its size and times,
    and planning reads only the files in which those differ.
    """

    def __init__(self) -> None:
        self.originals: dict[str, Original] = {}  # by the path of the copy
        self._index: dict[str, list[str]] | None = None  # by file, its state and that path
        self._found: dict[Path, str] = {}

    def add(self, original: Original) -> str:
        """Return the path that the image's copy gets. Nothing is written."""
        if isinstance(file := original.source, bytes):
            path = original.name_of(file)
        elif not (path := self._found.get(file, "")):
            path = self._found[file] = self._named(original, file)
        self.originals.setdefault(path, original)
        return path

    def _named(self, original: Original, file: Path) -> str:
        if self._index is None:
            self._index = _read_index()
        state, key = "", str(file.absolute())
        with contextlib.suppress(OSError, ValueError):  # Reading it says what is wrong.
            if time.time() - (stat := file.stat()).st_ctime > _SETTLED:
                state = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        if not state or self._index.get(key, [""])[0] != state:
            self._index[key] = [state, original.name_of(original.content())]
        return self._index[key][1]

    def copy(self, path: str) -> None:
        if Path(path).exists():
            return
        original = self.originals[path]
        if original.name_of(content := original.content()) != path:
            raise UserError(
                f"{original.place}: the image has changed since this run began. Run the same "
                "command again, and the new one is used. Finished work is kept."
            )
        with original.opened(content) as image:
            image.load()
            converted = None if _is_plain(image) else flattened(image)
        with store.replacing(path) as partial:
            if converted is None:
                partial.write_bytes(content)
            else:
                kind = next(name for name, suffix in _SUFFIXES.items() if path.endswith(suffix))
                converted.save(partial, kind, quality=95)

    def write_index(self) -> None:
        if self._index:
            store.write_json(_INDEX, {"files": _read_index() | self._index})


def _read_index() -> dict[str, list[str]]:
    """The index only saves time, so one that is missing or damaged counts as empty."""
    try:
        return dict(store.read_json(_INDEX)["files"])
    except UserError:
        return {}
