"""A dataset's images: finding them, naming them by their content, and copying them."""

import base64
import io
import json
import os
from argparse import Namespace
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from secondguess.cli import questions as command
from secondguess.config import Columns
from secondguess.config.specs import HubSpec, Layout, SlicingSpec
from secondguess.data.files import read_questions
from secondguess.data.hub import download_dataset
from secondguess.data.selection import write_slices
from secondguess.detectors.repeats import are_among, fold_names
from secondguess.errors import UserError
from secondguess.evaluation.folds import asked_text
from secondguess.pipeline.resolve import resolve
from secondguess.records import Question
from secondguess.storage import images, store

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)
FILE = Path("data/q.csv")


def encoded(colour, kind="PNG", mode="RGB", **options):
    content = io.BytesIO()
    Image.new(mode, (8, 4), colour).save(content, kind, **options)
    return content.getvalue()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/pics").mkdir(parents=True)
    Path("data/pics/red.png").write_bytes(encoded(RED))
    Path("data/pics/blue.png").write_bytes(encoded(BLUE))


def write(*cells, header="image"):
    rows = "".join(f'Colour?,red,red,"{cell}"\n' for cell in cells)
    FILE.write_text(f"question,answer,said,{header}\n{rows}", encoding="utf-8")


def study(model="owner/model", file=FILE, prompt=None, **columns):
    datasets = [{"name": "q", "path": str(file), "columns": columns}]
    config = {"name": "s", "models": [model], "datasets": datasets, "detectors": ["length"]}
    return resolve(config | {"prompt": prompt})


def sliced(found):
    [own] = found.slices.values()
    shard = f"results/work/questions/{own.key}.parquet"
    write_slices(SlicingSpec(selection=own.selection, downloaded="", shards={shard: (0, 99)}))
    return [*store.read_records(Question, [shard])]


def colours(questions):
    def colour(path):
        with Image.open(path) as image:
            return image.convert("RGB").getpixel((0, 0))

    return [colour(q.image) if q.image else None for q in questions]


@pytest.mark.parametrize("header", ["image", "Images", "Image Path", "IMG"])
def test_paths_start_at_the_file_and_an_empty_cell_is_no_image(header):
    inline = f"data:image/png;base64,{base64.b64encode(encoded(BLUE)).decode()}"
    absolute = Path("data/pics/blue.png").resolve()
    write("pics/red.png", "", absolute, "pics\\red.png", "['pics/red.png']", inline, header=header)
    found = study()
    assert not Path("results").exists()
    questions = sliced(found)
    assert colours(questions) == [RED, None, BLUE, RED, RED, BLUE]
    assert len({q.image for q in questions}) == 3
    assert Path(questions[0].image).parent == Path("results/work/images")
    assert Path(questions[0].image).read_bytes() == encoded(RED)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("pics/gone.png", "cannot read the image data/pics/gone.png: No such file"),
        ("pics/red.pgn", "cannot read the image"),
        ("q.csv", "data/q.csv is no readable image"),
        ("https://example.org/a", "the image is at https://example.org/a, and nothing is fetched"),
        ("['pics/red.png', 'pics/blue.png']", "there are 2 images"),
    ],
)
def test_a_faulty_image_is_refused_with_its_row(cell, message):
    write("pics/red.png", cell)
    with pytest.raises(UserError, match=f"q.csv, line 3: {message}.*image: false"):
        study()


def test_an_accent_is_found_however_it_is_encoded():
    Path("data/caf\u00e9.png").write_bytes(encoded(RED))
    write("cafe\u0301.png")
    assert colours(sliced(study())) == [RED]


def test_a_cut_off_image_is_refused_when_it_is_copied():
    Path("data/cut.png").write_bytes(encoded(RED)[:45])
    write("cut.png")
    with pytest.raises(UserError, match="line 2: data/cut.png is no readable image"):
        sliced(study())


@pytest.mark.parametrize(
    ("cell", "columns"),
    [("ubuntu:22.04", {}), ("a red car", {}), ("7", {}), ("gone.png", {"image": "false"})],
)
def test_a_column_that_holds_no_images_changes_no_key(cell, columns):
    write(cell, header="note")
    before = study()
    write(cell)
    after = study(**columns)
    assert before.slices["owner/model", "q"].key == after.slices["owner/model", "q"].key
    assert (after.settings["q"].examples, after.slices["owner/model", "q"].has_images) == (4, False)


def test_a_named_column_must_exist_and_hold_images():
    Path("data/7").write_bytes(encoded(BLUE))
    write("7", header="Bild")
    assert colours(sliced(study(image="bild"))) == [BLUE]
    with pytest.raises(UserError, match="no column `foto`"):
        study(image="foto")
    with pytest.raises(UserError, match="no image in any row"):
        study(image=True)


def test_existing_answers_do_without_images_that_cannot_be_read(caplog):
    write("https://example.org/a.png")
    assert colours(sliced(study({"name": "m", "answers": "said"}))) == [None]
    assert "line 2" in caplog.text


def test_there_are_no_worked_examples_unless_the_study_asks():
    write("pics/red.png")
    found = study()
    assert (found.settings["q"].examples, found.slices["owner/model", "q"].has_images) == (0, True)
    assert resolve(found.as_config()).settings == found.settings
    assert study(prompt={"examples": 2}).settings["q"].examples == 2


def test_planning_notices_an_edit_but_no_move_and_reads_no_image_twice(monkeypatch):
    def key():
        return study().slices["owner/model", "q"].key

    monkeypatch.setattr(images, "_SETTLED", -1)
    write("pics/red.png")
    before = key()
    file = Path("data/pics/red.png").rename("data/moved.png")
    write("moved.png")
    sliced(planned := study())
    with monkeypatch.context() as patch:
        patch.delattr(images.Original, "content")
        assert key() == before
    was = file.stat()
    file.write_bytes(encoded(BLUE))
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert key() != before
    with pytest.raises(UserError, match="has changed since this run began"):
        sliced(planned)


def test_a_copy_shows_what_a_viewer_shows():
    turned = Image.Exif()
    turned[0x0112] = 6
    deep = Image.new("I;16", (8, 4), 4000)
    deep.putpixel((0, 0), 1600), deep.putpixel((1, 0), 1000)
    deep.save("data/deep.tif")
    Path("data/a.bmp").write_bytes(encoded(RED, "BMP"))
    Path("data/clear.png").write_bytes(encoded((0, 0, 0, 0), mode="RGBA"))
    Path("data/misnamed.png").write_bytes(encoded(WHITE, "JPEG", exif=turned))
    write("a.bmp", "clear.png", "deep.tif", "misnamed.png")
    questions = sliced(study())
    assert colours(questions) == [RED, WHITE, (51, 51, 51), WHITE]
    assert [Path(q.image).suffix for q in questions] == [".png", ".png", ".png", ".jpg"]
    with Image.open(questions[-1].image) as image:
        assert (image.format, image.size) == ("JPEG", (4, 8))


@pytest.mark.parametrize("cell", [bytes, lambda content: {"bytes": content, "path": "x.png"}])
def test_images_embedded_in_parquet(cell):
    table = {"question": ["a", "b", "c"], "image": [cell(encoded(RED)), None, cell(encoded(BLUE))]}
    pq.write_table(pa.table(table), "data/q.parquet")
    assert colours(sliced(study(file="data/q.parquet"))) == [RED, None, BLUE]


@pytest.mark.parametrize("is_embedded", [True, False])
def test_a_hub_datasets_images(tmp_path, monkeypatch, is_embedded):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    info = SimpleNamespace(sha="abc")
    monkeypatch.setattr("huggingface_hub.HfApi.dataset_info", lambda *_, **__: info)
    rows, hub = {"question": ["a", "b"], "answer": ["x", "y"]}, tmp_path / "data/pics"
    if is_embedded:
        cells = [{"bytes": encoded(colour), "path": None} for colour in (RED, BLUE)]
        table = datasets.Dataset.from_dict(rows | {"image": cells})
        table.cast_column("image", datasets.Image()).to_parquet(
            (hub := tmp_path / "hub") / "test.parquet"
        )
    else:
        (hub / "metadata.csv").write_text("file_name,question,answer\nred.png,a,x\nblue.png,b,y\n")
    spec = HubSpec(repository=str(hub))
    found, _ = download_dataset(spec, Layout(), 2)
    assert colours(found) == [RED, BLUE]
    assert Path(found[0].image).read_bytes() == encoded(RED)
    found, _ = download_dataset(spec, Layout(columns=Columns(image=False)), 2)
    assert colours(found) == [None, None]


def test_equal_words_about_two_images_are_two_questions():
    write("pics/red.png", "pics/blue.png", "pics/red.png")
    red, blue, again = (asked_text(q.text, q.image) for q in read_questions(FILE))
    assert are_among([blue, again], [red]) == [False, True]
    assert len({*fold_names([(red, ""), (blue, ""), (again, "")])}) == 2


def test_the_command_prints_each_image(capsys):
    write("pics/red.png", "")
    command.main(Namespace(file=FILE, task="qa"))
    shown = [json.loads(line)["image"] for line in capsys.readouterr().out.splitlines()]
    assert shown == ["data/pics/red.png", None]
