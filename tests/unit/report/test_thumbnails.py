"""The page holds each image once, and only as many as its budget allows."""

import base64
import io

from PIL import Image

from secondguess.report import thumbnails


def test_each_image_is_shrunk_once_until_the_budget_is_spent(tmp_path, monkeypatch):
    wide, other, gone = (str(tmp_path / name) for name in ("wide.jpg", "other.png", "gone.png"))
    Image.new("RGB", (2000, 1000), "white").save(wide)
    Image.new("RGB", (8, 8), "black").save(other)
    found = thumbnails.thumbnails([gone, wide, "", wide, other])
    assert [(path, bool(url)) for path, url in found.items()] == [
        (gone, False),
        (wide, True),
        (other, True),
    ]
    with Image.open(io.BytesIO(base64.b64decode(found[wide].partition(",")[2]))) as image:
        assert (image.size, image.getpixel((0, 0))) == ((192, 96), (255, 255, 255))
    monkeypatch.setattr(thumbnails, "BUDGET", len(found[wide]))
    assert thumbnails.thumbnails([wide, other]) == {wide: found[wide], other: None}
