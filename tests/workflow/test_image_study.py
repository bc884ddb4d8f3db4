"""A whole study of questions about images, with answers that exist."""

import pytest
from PIL import Image

from secondguess import Checker
from secondguess.errors import UserError


def test_images_reach_the_results_and_a_checker_notices_an_edit(checkout, monkeypatch):
    monkeypatch.chdir(checkout.folder)
    rows = ["question,answer,said,image"]
    for number in range(12):
        Image.new("L", (8, 8), number).save(f"{number}.png")
        said = "grey" if number % 2 else "surely not " * number
        rows.append(f"What colour?,grey,{said},{number}.png")
    rows += ["What colour?,grey,grey,1.png", "What colour?,grey,grey,"]
    (checkout.folder / "shades.csv").write_text("\n".join(rows))
    checkout.study = {"name": "mine", "models": [{"name": "bot", "answers": "said"}]}
    checkout.study |= {"datasets": ["shades.csv"], "detectors": ["length"], "labels": ["contains"]}
    checkout.run()

    copies = checkout.frame("answers.parquet")["image"].tolist()
    assert (copies[12], copies[13]) == (copies[1], "")
    assert (checkout.folder / copies[5]).read_bytes() == (checkout.folder / "5.png").read_bytes()
    assert checkout.frame("answer_stats.parquet")["group"].nunique() == 13
    page = (checkout.folder / "results/mine/report.html").read_text(encoding="utf-8")
    assert page.count("data:image/webp") == 12

    assert Checker.from_study("study.yaml", detector="length")
    Image.new("L", (8, 8), 200).save("5.png")
    with pytest.raises(UserError, match=r"since it ran \(the questions of shades\)"):
        Checker.from_study("study.yaml", detector="length")
