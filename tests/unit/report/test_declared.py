"""A study's own tables and numbers.tex, from result files with known figures."""

import re
from itertools import product

import pandas as pd
import pytest
import yaml
from builders import resolved
from conftest import ROOT
from planted import planted
from typeset import FONTS, compiled, complaints, text_of

from secondguess.config.tables import PaperTable
from secondguess.errors import UserError
from secondguess.pipeline.metadata import metadata_of
from secondguess.report import latex, page
from secondguess.report.declared import declared_cautions, declared_table
from secondguess.report.declared_files import declared_files
from secondguess.report.markup import printed
from secondguess.report.numbers import _of_counts, name_part
from secondguess.report.registry import FIGURES, built_tables, mirrors_aic_paper
from secondguess.report.results import METRICS, Results
from secondguess.report.selection import selected
from secondguess.report.table import as_text
from secondguess.storage import store

ODD = r"a_b & 50% \x/{y}"
STUDY = {
    "name": "mine",
    "models": ["owner/bot"],
    "datasets": ["nq", "triviaqa"],
    "seeds": [0, 1, 2],
    "detectors": [
        "msp",
        "ccp",
        {"name": ODD, "method": "ppl"},
        {"name": "aic", "grid": {"layer": [4, 12]}},
    ],
    "baselines": ["msp", "ccp"],
    "labels": ["rouge"],
}
# On NQ. Those on TriviaQA are ten points higher.
VALUES = {"msp": 0.70, "ccp": 0.65, ODD: 0.05}
VALUES |= {"aic-layer=4": 0.60, "aic-layer=12": 0.80, "aic-chosen": 0.78}


def frames():
    keys = product(["nq", "triviaqa"], METRICS, VALUES)
    metrics = pd.DataFrame(keys, columns=["dataset", "metric", "detector"])
    metrics = metrics.assign(model="owner/bot", label="rouge", n=200, n_wrong=50, n_questions=200)
    value = metrics["detector"].map(VALUES) + 0.1 * (metrics["dataset"] == "triviaqa")
    metrics = metrics.assign(value=value, low=value - 0.04, high=value + 0.04, sd=0.0123)
    metrics["tied_with_best"] = False
    tests = pd.concat(metrics.assign(baseline=name) for name in STUDY["baselines"])
    gap = tests["detector"].map(VALUES) - tests["baseline"].map(VALUES)
    tests = tests.assign(difference=gap, low=gap - 0.02, high=gap + 0.02, family="baseline")
    tests = tests.assign(p_value=[0.0001 if abs(one) > 0.09 else 0.2 for one in gap])[gap != 0]
    places = metrics.query("metric == 'auroc'")[["model", "dataset", "label", "detector"]]
    variants = places[places["detector"].str.contains("layer")]
    is_best = variants["detector"] == "aic-layer=12"
    return {
        "metrics": metrics,
        "seed_metrics": pd.concat(metrics.assign(seed=n, value=value + n / 100) for n in range(3)),
        "mean_metrics": metrics,
        "mean_comparisons": tests,
        "mean_ranking": metrics.query("metric == 'auroc' and dataset == 'nq'"),
        "grid_choices": variants.assign(grid="aic", folds=2 + 11 * is_best, best=is_best),
        "costs": places[places["detector"] != "aic-chosen"].assign(decoded_tokens=7 + is_best * 2),
        "labels": places.assign(id="1", quality=0.5, wrong=False),
        "recommendations": pd.DataFrame({"model": ["owner/bot"], "detector": [ODD]}),
    }


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for name, frame in frames().items():
        store.write_frame(folder / f"{name}.csv", frame)
    return {path.stem: str(path) for path in folder.iterdir()}


def declaring(files, *tables, **changes):
    study = resolved(STUDY | changes | {"tables": [{"name": "main"} | one for one in tables]})
    return Results(metadata_of(study), files, study.tables)


def built(files, **table):
    results = declaring(files, table)
    return declared_table(results, results.declared[0])


def lines(table):
    """Return the rows of the text, without its title, rules and caption."""
    rows = [line for line in as_text(table).splitlines() if re.search(r"\S  +\S|^  +\S", line)]
    return [re.split("  +", row.strip()) for row in rows if not row.startswith("--")]


def test_rows_columns_titles_spreads_and_wins(files):
    table = built(
        files,
        rows=["aic", "MSP"],
        columns=["triviaqa", "nq", "mean"],
        titles={"aic": "Ours", "nq": "Natural", "detectors": "Method"},
        caption="Our results",
    )
    # The chosen variant beats CCP, but not MSP. The worse variant loses to both.
    assert lines(table) == [
        ["Method", "TriviaQA", "Natural", "Mean"],
        ["Ours (layer=4)", "70.0 ± 1.2", "60.0 ± 1.2", "65.0"],
        ["Ours (layer=12)", "90.0* ± 1.2", "80.0* ± 1.2", "85.0"],
        ["Ours (chosen)", "88.0 ± 1.2", "78.0 ± 1.2", "83.0"],
        ["MSP", "80.0 ± 1.2", "70.0 ± 1.2", "75.0"],
    ]
    assert [row[1].rank for row in table.sections[0].rows] == [None, "best", "second", None]
    assert table.caption.startswith("Our results. AUROC in percent with bot, by the label ROUGE-L.")
    assert re.search(r"over 3 seeds.*\* beats MSP and CCP \(.*is optimistic", table.caption)


def test_lower_is_better_for_ece_and_costs_stand_beside_it(files):
    metrics = ["auroc", "ece", "decoded_tokens"]
    table = built(files, rows=[ODD, "aic-chosen"], columns="nq", metric=metrics, uncertainty="none")
    assert lines(table) == [
        ["Detector", "AUROC", "ECE ↓", "Tokens"],
        [ODD, "5.0", "5.0*", "n/a"],
        ["AIC (chosen)", "78.0", "78.0", "9.0"],
    ]
    assert [cell.rank for cell in table.sections[0].rows[0]] == [None, None, "best", None]
    assert " on NQ" in table.caption


def test_a_cost_goes_beside_the_metric_and_the_legend_has_only_what_is_shown(files):
    table = built(files, rows=["aic-chosen"], columns=["mean", "decoded_tokens"])
    assert lines(table) == [["Detector", "AUROC", "Tokens"], ["AIC (chosen)", "83.0", "9.0"]]
    assert table.caption == (
        "AUROC in percent with bot, as the mean over NQ, TriviaQA, by the label ROUGE-L. "
        "Mean over 3 seeds. Costs are per question."
    )


def test_a_variant_that_is_picked_by_hand_gets_a_warning(files):
    picked = {"rows": ["msp", "aic-layer=12"], "titles": {"aic-layer=12": "Ours"}}
    assert "optimistic" in built(files, **picked).caption
    results = declaring(files, picked | {"legend": False}, {"name": "whole", "rows": "aic"})
    [caution], others = (declared_cautions(results, table) for table in results.declared)
    assert "Show aic-chosen" in caution
    assert not others


def test_a_mean_hides_no_missing_or_thin_dataset(files, tmp_path):
    rows = frames()["mean_metrics"].query("detector != 'ccp' or dataset == 'nq'")
    rows = rows.assign(low=rows["low"].where(rows["dataset"] != "nq"))
    store.write_frame(path := tmp_path / "metrics.csv", rows)
    results = declaring(files | {"mean_metrics": path}, {"rows": "msp, ccp", "columns": "mean"})
    table = declared_table(results, results.declared[0])
    assert lines(table)[1:] == [["MSP", "75.0"], ["CCP", "n/a"]]
    assert "for an interval or a test on NQ." in table.caption
    assert "on nq. Add questions" in declared_cautions(results, results.declared[0])[0]
    assert r"\Result{auroc/ccp/mean}{n/a}" in latex.numbers_file(results)[0]


@pytest.mark.parametrize("font", FONTS)
def test_symbols_are_typeset_and_any_other_character_gets_a_warning(files, tmp_path, font):
    known = "".join(c for c in map(chr, range(160, 0x2600)) if printed(c) == c)
    assert {*"λΩ≥…ğé"} < {*known}
    results = declaring(files, {"caption": " ".join(known)}, {"name": "b", "caption": "北"})
    (source, faults), (_, [fault]) = (latex.declared_file(results, t) for t in results.declared)
    assert faults == complaints(compiled(tmp_path, f"Text {source}", font=font)) == []
    assert "prints [U+5317]" in fault


def test_detectors_may_be_the_columns(files):
    assert lines(built(files, columns=["ccp", "msp"], uncertainty="interval", metric="prr")) == [
        ["Dataset", "CCP", "MSP"],
        ["NQ", "65.0 [61.0, 69.0]", "70.0 [66.0, 74.0]"],
        ["TriviaQA", "75.0 [71.0, 79.0]", "80.0 [76.0, 84.0]"],
    ]


def test_the_built_in_tables_show_seeds_wins_and_variants(files):
    results = declaring(files)
    [main], [ablation] = built_tables(results, "ranking"), built_tables(results, "ablation")
    assert lines(main)[1][:2] == ["MSP", "70.0 ± 1.2 [66.0, 74.0]"]
    assert [row[:2] for row in lines(ablation)] == [
        ["Variant", "NQ"],
        ["layer=4", "60.0 ± 1.2"],
        ["layer=12", "80.0*‡ ± 1.2"],
        ["Chosen", "78.0 ± 1.2"],
    ]
    [main] = built_tables(results, "table3")
    assert lines(main)[6][:2] == ["AIC (layer=12)", "80.0* ± 1.2 [76.0, 84.0]"]
    assert re.search(r"over 3 seeds.*\* beats MSP and CCP \(.*is optimistic", main.caption)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"rows": ["mps"]}, "in 'main', rows: unknown name 'mps'. Did you mean 'msp'?"),
        ({"metric": "aurocc"}, "Did you mean 'auroc'?"),
        ({"label": "semantic"}, "unknown label 'semantic'. Choose from: labels, rouge."),
        ({"titles": {"trivia": "T"}}, "titles: unknown name 'trivia'"),
        ({"rows": "nq", "columns": "triviaqa"}, "Keep them on one side"),
        ({"columns": ["prr"], "metric": "auroc"}, "Keep one"),
        ({"columns": 2}, "`width: page`"),
        ({"level": "claim"}, "no labelled claims"),
        *(({"name": n}, "a built-in file") for n in ("Table3", "numbers", "other-metrics")),
        ({"name": "../up"}, "names a file"),
        ({"caption": {"latex": "Q&A"}}, "a bare `&`"),
        ({"caption": {"latex": "50% of"}}, "starts a comment"),
        ({"caption": {"latex": r"\emph{open"}}, "no partner"),
        ({"caption": {"latex": "\textsc{Ours}"}}, "single quotes"),
    ],
)
def test_a_wrong_declaration_says_what_to_change(table, message):
    def plan():
        results = declaring({}, table)
        selected(results.declared[0], results.metadata)

    with pytest.raises(UserError, match=re.escape(message)):
        plan()


def test_a_name_of_two_things_is_told_apart():
    models = [{"name": "rouge", "path": "owner/bot"}]
    results = declaring({}, {"rows": "rouge"}, {"name": "b", "rows": "label=rouge"}, models=models)
    with pytest.raises(UserError, match="'model=rouge' or 'label=rouge'"):
        selected(results.declared[0], results.metadata)
    assert selected(results.declared[1], results.metadata).rows["label"] == ["rouge"]


def test_macros_give_the_tables_figures_and_text_stays_text(files, tmp_path):
    caption = {"latex": r"\emph{Ours} has \result{auroc/aic-chosen/nq}"}
    text = {"name": "text", "caption": r"\input{x} $1$ 5%", "titles": {"nq": r"\relax"}}
    results = declaring(files, {"caption": caption, "columns": ["nq", "mean"]}, text)
    (tmp_path / "numbers.tex").write_text(latex.numbers_file(results)[0])
    expected = {
        "{auroc/msp/nq}": "70.0",
        "[sd]{prr/ccp/triviaqa}": "1.2",
        "[interval]{auroc/aic-layer=4/nq}": "[56.0, 64.0]",
        "{auroc/msp/mean}": "75.0",
        "{table/main/auroc/msp/mean}": "70.0",
        "{auroc/a_b +26+ 50+25+ +5C+x+2F++7B+y+7D+/nq}": "5.0",
        "{gain/auroc/aic-chosen/ccp/nq}": "+13.0",
        "[low]{gain/auroc/ccp/msp/nq}": "\N{MINUS SIGN}7.0",
        "[p]{gain/auroc/aic-chosen/msp/nq}": "0.200",
        "[p]{gain/auroc/aic-chosen/ccp/nq}": "<0.001",
        "[accuracy]{answers/nq}": "75.0",
        "{chosen/aic/nq}": "layer=12",
        "[all_folds]{chosen/aic/nq}": "15",
        "{chosen-option/aic/layer/nq}": "12",
        "{seeds}": "3",
        "{detectors}": "4",
        "[2]{seed/auroc/msp/nq}": "72.0",
    }
    body = [rf"(\result{name})\par" for name in expected]
    body += [latex.declared_file(results, table)[0] for table in results.declared]
    log = compiled(tmp_path, "\n".join([*body, r"\result{recommended}"]), r"\input{numbers}")
    assert complaints(log) == []
    page_text = text_of(tmp_path)
    assert " ".join(f"({value})" for value in expected.values()) in page_text
    for words in ("Ours has 78.0. AUROC", r"\input{x} $1$ 5%", r"\relax", r"& 50% \x/{y}"):
        assert words in page_text


def test_a_grid_counts_as_a_detector_beside_the_plain_one_of_its_name(files):
    results = declaring(files, detectors=[*STUDY["detectors"], "aic"])
    counts = next(_of_counts(results, []))[1].set_index("count")["value"]
    assert counts["detectors"] == 5


def test_a_heading_may_be_named_with_its_axis(files):
    titles = [built(files, titles={word: "Score"}) for word in ("metrics", "metric=metrics")]
    assert as_text(titles[0]) == as_text(titles[1])


def test_a_table_of_claims_that_nothing_labels_is_refused():
    metadata = metadata_of(resolved(STUDY | {"claims": True}))
    with pytest.raises(UserError, match="nothing labels.*`claims.judge`"):
        selected(PaperTable(name="main", level="claim"), metadata)


def test_an_unknown_name_or_study_is_an_error(files, tmp_path):
    for name in ("mine", "other"):
        (tmp_path / f"{name}.tex").write_text(latex.numbers_file(declaring(files, name=name))[0])
    body = r"\result{seeds} \ResultsOf{mine}(\result{seeds}) \result{auroc/msp} \result[p]{seeds}"
    errors = complaints(compiled(tmp_path, body, r"\input{mine}\input{other}"))
    for error, words in zip(errors, ["Several", "no result auroc/msp", "no field p"], strict=True):
        assert words in error
    assert "?? (3) ?? ??" in text_of(tmp_path)


def test_the_page_shows_declared_tables_with_spreads_and_marks(tmp_path):
    found = planted(tmp_path, count=60, baselines=["length"])
    store.write_frame(found.files["metrics"], found.rows("metrics").assign(sd=0.0456))
    table = PaperTable(name="main", caption="<b>Ours</b>", titles={"msp": {"latex": r"\bf{M}"}})
    html = page.report(Results(found.metadata, found.files, [table]))
    assert "&lt;b&gt;Ours&lt;/b&gt;" in html
    assert re.search(r">M\s*</span>.*?<sup>\*</sup>", html, re.DOTALL)
    assert "± 4.6" in html


def test_names_stay_distinct():
    names = [
        "a b",
        "a  b",
        " a b",
        "a b ",
        "a\tb",
        "a_b",
        "a-b",
        "A-b",
        "a/b",
        "a+2F+b",
        "北",
        "京",
    ]
    assert len({" ".join(name_part(name).split()) for name in names}) == len(names)


def test_only_a_declared_tables_own_file_counts_as_one(files, tmp_path):
    results = declaring(files, {})
    for name in ("main", "main-copy"):
        (tmp_path / f"{name}.tex").write_text(latex.declared_file(results, results.declared[0])[0])
    (tmp_path / "notes.tex").write_bytes(b"\xff")
    assert {file.name for file in declared_files(tmp_path)} == {"main.tex", "tables.txt"}


@pytest.mark.parametrize("preset", ["config", "small", "scale", "tutorial", "tutorial-small"])
def test_only_the_papers_presets_cite_its_tables(preset):
    config = yaml.safe_load((ROOT / f"config/{preset}.yaml").read_text())
    assert mirrors_aic_paper(metadata_of(resolved(config)))
    own = {key: config[key] for key in ("name", "models", "datasets")}
    assert not mirrors_aic_paper(metadata_of(resolved(own)))


def test_a_figure_says_if_it_shows_the_first_seed_alone():
    results = declaring({})
    captions = {name: FIGURES[name].caption(results) for name in ("auroc", "ablation", "cost")}
    assert [name for name, caption in captions.items() if "first seed" in caption] == ["cost"]
