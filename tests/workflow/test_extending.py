"""The five recipes of docs/contributing.md, as they stand there, make a study."""

import re

from conftest import ROOT

RECIPE = re.compile(r"```python\n# (\S+)\n(.*?)```", re.DOTALL)


def test_a_task_a_back_end_a_signal_a_label_and_a_table_are_one_file_each(checkout):
    recipes = dict(RECIPE.findall((ROOT / "docs/contributing.md").read_text()))
    assert len(recipes) == 6  # with the detector that reads the signal
    for path, code in recipes.items():
        file = checkout.folder / path
        assert file.exists() == ("/detectors/" in path)
        with file.open("a") as stream:
            stream.write(code)
    texts = ["w1", "w2 w3", "w4 w5 w6", "w7 w8 w9 w10"]
    checkout.write_questions(
        [{"text": text, "answer": "x y" if n < 2 else "x"} for n, text in enumerate(texts)]
    )
    checkout.run(
        env={"PYTHONPATH": str(checkout.folder / "src")},  # or jobs would import the installed one
        models=[{"name": "parrot", "backend": "echo"}],
        datasets=[{"path": "faq.jsonl", "task": "headline"}],
        detectors=["drift"],
        labels=["same-length"],
    )
    assert [*checkout.frame("answers.parquet")["answer"]] == texts
    assert [*checkout.frame("labels.parquet")["quality"]] == [0, 1, 0, 0]
    assert checkout.frame("scores.parquet")["score"].abs().max() < 1e-5  # an echo does not drift
    assert "{Answers} & {4}" in (checkout.folder / "paper_figures/mine/counts.tex").read_text()
    assert (
        "How many answers were labelled"
        in (checkout.folder / "results/mine/report.html").read_text()
    )
    assert r"\input{counts.tex}" in (checkout.folder / "paper_figures/mine/paper.tex").read_text()
