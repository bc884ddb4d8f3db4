"""A study's own tables, from its file to a compiled manuscript."""

import re

import pytest
from conftest import Checkout
from typeset import compiled, complaints, text_of

RIGHT = [f"w{number}" for number in range(0, 36, 4)]  # which about half of the answers mention
TARGET = "paper_figures/mine/main.tex"  # which needs no figure and no page
MAIN = {"name": "main", "rows": ["ppl-aic", "msp"], "caption": "Of {braces} & more"}
WIDE = {"name": "wide", "columns": "metrics", "width": "column"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_models):
    checkout = Checkout(tmp_path_factory.mktemp("declared"), tiny_models)
    checkout.write_questions(
        {"question": f"w{i} w{i * 7 % 36}", "answer": RIGHT} for i in range(36)
    )
    checkout.study |= {"limit": 36, "shard_size": 36, "labels": ["contains"]}
    checkout.study |= {"sampling": {"samples": 3, "max_new_tokens": 3, "temperature": 1}}
    checkout.study["detectors"] = ["msp", {"name": "ppl-aic", "grid": {"layer": [1, 4]}}]
    checkout.study |= {"seeds": [0, 1], "baselines": ["msp"], "tables": [MAIN, WIDE]}
    checkout.output = checkout.run(TARGET)
    return checkout


def test_the_terminal_and_the_manuscript_agree(finished):
    means = finished.frame("mean_metrics.csv").query("metric == 'auroc'").set_index("detector")
    value, sd = (f"{100 * means[column]['ppl-aic-chosen']:.1f}" for column in ("value", "sd"))
    assert f"{value} ± {sd}" in finished.output
    assert "Warning: The table 'wide' does not fit ACL's column at 8 pt" in finished.output
    assert "'main' does not fit" not in finished.output

    folder = finished.folder / "paper_figures/mine"
    body = r"(\result{auroc/ppl-aic-chosen/faq}, \result[sd]{auroc/ppl-aic-chosen/faq})"
    body += r"\input{main}\input{wide}\input{ablation}\input{table3}\input{ranking}"
    assert complaints(compiled(folder, body, r"\input{numbers}", font="times")) == []
    assert f"({value}, {sd})" in text_of(folder)
    assert "Of {braces} & more." in text_of(folder)
    assert "From the first seed only." in (folder / "lengths.tex").read_text()


def test_a_wrong_name_stops_the_run_at_once(finished):
    output = finished.run(name="other", seed=0, tables=[MAIN | {"rows": ["mps"]}], fails=True)
    assert "tables: in 'main', rows: unknown name 'mps'. Did you mean 'msp'?" in output
    assert not (finished.folder / "results/other").exists()


def test_changing_the_tables_only_renders_and_removes_what_is_stale(finished):
    folder = finished.folder / "paper_figures/mine"
    (folder / "kept.tex").write_bytes((folder / "wide.tex").read_bytes())
    changed = {"tables": [MAIN | {"caption": "Reworded"}]}
    output = finished.run(TARGET, **changed)
    assert re.findall(r"rule (\w+):", output) == ["render_tables"]
    assert "'wide'" not in output
    assert "Reworded" in (folder / "main.tex").read_text()
    assert [(folder / f"{name}.tex").exists() for name in ("wide", "kept")] == [False, True]
