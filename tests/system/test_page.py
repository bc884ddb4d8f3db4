"""report.html in a real browser, used as a reader would."""

import subprocess
import time

import pandas as pd
import pytest
from browsing import PROGRAMS, chromium, show
from conftest import need
from PIL import Image
from planted import planted
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from secondguess.report import page, style
from secondguess.report.fonts import make_legible
from secondguess.report.registry import FIGURES
from secondguess.report.results import Results
from secondguess.storage import store

MARKUP = '</script><!-- <i id=mine>"it\'s"</i> &amp; {{ 1 }} $&'
MODELS = ["GPT-4 w/ RAG", "通义千问", MARKUP]
LONG_WORD = "x" * 300


def with_odd_texts(answers):
    first, second = answers["id"] == "q0", answers["id"] == "q1"
    answers.loc[first, ["question", "answer"]] = f"Où est Zürich? {MARKUP}", MARKUP
    answers.loc[second, "question"] = LONG_WORD
    for column in ("references", "samples"):
        answers[column] = answers[column].mask(first, pd.Series([[MARKUP]] * len(answers)))
    return answers


class Reader:
    def __init__(self, driver, results, folder, **screen):
        self.driver, self.results, self.file = driver, results, folder / "report.html"
        if not self.file.exists():
            self.file.write_text(page.report(results, "study.yaml"), encoding="utf-8")
        show(driver, self.file, **screen)

    def find(self, selector):
        """Return the one element that is on show."""
        [found] = self.driver.execute_script(f"return {self._SHOWN}", selector)
        return found

    def texts(self, selector):
        return self.driver.execute_script(f"return {self._SHOWN}.map(e => e.innerText)", selector)

    def choose(self, name, text):
        Select(self.find(f"#{name}")).select_by_visible_text(text)

    @property
    def matches(self):
        return int(self.find("#matches").text.split()[0].replace(",", ""))

    def scores(self):
        return [*map(float, self.texts("#rows .number"))]

    def figures(self):
        """Return the answers kept, the wrong ones among those, those caught and those lost."""
        return [int(text.split()[0].replace(",", "")) for text in self.texts("#figures small")]

    _SHOWN = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"


@pytest.fixture(scope="module")
def driver():
    need(*PROGRAMS)
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    models = [{"name": name, "path": f"owner/bot{n}"} for n, name in enumerate(MODELS)]
    several = {"models": models, "datasets": ["faq.csv", {"name": MARKUP, "path": "b.csv"}]}
    settings = {"one": {}, "several": several, "unlabelled": {"unlabelled": True}}
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("secondguess.evaluation.bootstrap.RESAMPLES", 100)
        for name, keys in settings.items():
            folder = tmp_path_factory.mktemp(name)
            found[name] = planted(folder, edit=with_odd_texts, **keys), folder
    return found


@pytest.fixture
def read(driver, studies):
    yield lambda name="one", **screen: Reader(driver, *studies[name], **screen)
    # A script's error is logged, and so is any attempt to load something.
    assert driver.get_log("browser") == []


def counted(results, **place):
    """Return the attempts with their MSP, straight from the files."""
    rows = results.rows("scores", detector="msp", **place).merge(results.rows("labels"))
    return rows[rows["status"] == "answered"]


def expected_figures(rows, kept):
    wrong = rows["wrong"]
    return [kept.sum(), (kept & wrong).sum(), (~kept & wrong).sum(), (~kept & ~wrong).sum()]


def test_the_first_screen_holds_all_that_is_needed_to_act(read):
    reader = read(width=1280, height=720)
    row = reader.results.row("abstention", detector="msp")
    expected = {
        ".headline": "Use MSP.",
        ".caveats": "20 of 200 answers are no attempt (10 declined, 10 empty)",
        ".chart": "Quality against cost",
        ".sentence": f"{row['error']:.0%} of those are wrong, down from {row['share_wrong']:.0%}.",
        ".threshold": f"its MSP is < {row['threshold']:.4g}.",
        ".deploy": 'Checker.from_study("study.yaml", samples=0)',
    }
    for selector, text in expected.items():
        part = reader.find(selector)
        assert text in part.text
        assert part.rect["y"] + part.rect["height"] <= 720
    assert reader.texts("#statuses td") == ["bot on faq", "180", "10", "10", "0", "2"]


def test_a_detectors_name_opens_its_explanation(read):
    reader = read()
    summaries = {d.title: d.summary for d in reader.results.metadata.detectors}
    reader.find(".headline .term").click()
    assert reader.texts("#explanation") == [f"MSP {summaries['MSP']}"]
    dot = reader.find(".point[data-explains=PPL-AIC]")
    dot.send_keys(Keys.ENTER)
    assert summaries["PPL-AIC"] in reader.find("#explanation").text
    dot.send_keys(Keys.ESCAPE)
    assert reader.texts("#explanation") == [""]


def test_search_needs_every_word_and_ignores_case_and_accents(read):
    reader = read()
    assert reader.matches == 200
    for typed, count in (("ZURICH ou", 1), ("twice 117?", 1), ("cannot say", 10), ("(.*", 0)):
        reader.find("#search").send_keys(Keys.CONTROL, "a", Keys.NULL, typed)
        assert (reader.matches, len(reader.texts("#rows tr"))) == (count, count)


def test_filters_combine(read):
    reader = read()
    rows, cut = counted(reader.results), reader.results.row("recommendations")["threshold"]
    reader.choose("label", "Wrong")
    assert reader.matches == rows["wrong"].sum()
    reader.choose("decision", "Kept")
    assert reader.matches == (rows["wrong"] & (rows["score"] < cut)).sum()
    assert {*reader.texts("#rows .tag")} == {"Wrong", "Kept"}
    reader = read()
    reader.choose("status", "Declined")
    assert reader.texts("#rows td:last-child") == ["Not counted"] * 10


def test_sorting_and_paging(read):
    reader = read()
    scores = sorted(counted(reader.results)["score"])
    assert reader.scores() == pytest.approx(scores[::-1][:10], rel=1e-3)
    reader.find("#next").click()
    assert reader.scores() == pytest.approx(scores[::-1][10:20], rel=1e-3)
    reader.choose("sort", "Most trusted first")
    assert reader.scores() == pytest.approx(scores[:10], rel=1e-3)
    reader.choose("sort", "By question")
    assert reader.texts("#rows td:first-child .text")[8:] == [
        "What is twice 9?",
        "What is twice 10?",
    ]


def test_the_slider_shows_what_is_kept_and_caught(read):
    reader = read()
    rows, slider = counted(reader.results), reader.find("#threshold")
    at_first = rows["score"] < reader.results.row("recommendations")["threshold"]
    assert reader.figures() == expected_figures(rows, at_first)
    reader.choose("decision", "Kept")
    for keys, count in ((Keys.HOME, 0), (Keys.RIGHT * 7, 7), (Keys.END, 180)):
        slider.send_keys(keys)
        assert reader.figures() == expected_figures(rows, rows["score"].rank() <= count)
        assert reader.matches == count
    reader.find("#reset").click()
    assert reader.figures() == expected_figures(rows, at_first)


def test_each_model_and_dataset_has_its_own_threshold_lines_and_answers(read):
    reader = read("several")
    assert reader.texts("[data-show-model]") == MODELS
    reader.find("[data-show-model=通义千问]").click()
    Select(reader.find("[data-show-dataset]")).select_by_index(1)
    place = {"model": "通义千问", "dataset": MARKUP}
    rows, cut = (
        counted(reader.results, **place),
        reader.results.row("abstention", **place, detector="msp"),
    )
    assert f"{cut['threshold']:.4g}" in reader.find(".threshold").text
    assert 'model="通义千问"' in reader.find(".deploy").text
    assert reader.figures()[0] == round(cut["coverage"] * len(rows))
    assert reader.matches == 200
    reader.choose("model", "All")
    assert reader.matches == 600


def test_without_labels_there_are_scores_and_no_error_rates(read):
    reader = read("unlabelled")
    assert "cannot be ranked" in reader.find(".headline").text
    assert "How the scores spread" in reader.find(".chart").text
    assert reader.texts("#figures dt") == ["Answers kept", "Answers withheld"]
    assert sum(reader.figures()) == 180
    assert reader.texts("#label") == []


def test_users_text_stays_text(read):
    reader = read("several")
    reader.driver.find_elements(By.CSS_SELECTOR, "[data-show-model]")[2].click()
    assert reader.find(".subject").text == f"{MARKUP} on faq, {MARKUP}"
    reader.find("#search").send_keys("<i id=mine>")
    reader.find("#rows summary").click()
    assert reader.texts("#rows .text") == [f"Où est Zürich? {MARKUP}", MARKUP, f"1 of 1: {MARKUP}"]
    assert f"Reference: {MARKUP}" in reader.texts("#rows small")
    assert reader.driver.find_elements(By.ID, "mine") == []


@pytest.mark.parametrize("study", ["one", "several", "unlabelled"])
def test_nothing_sticks_out_of_a_phones_screen(read, study):
    reader = read(study, width=360, height=740)
    reader.find("#search").send_keys("xxx")
    assert reader.texts("#rows td:first-child .text") == [LONG_WORD]
    reader.find("#detector").click()
    overflow = reader.driver.execute_script(
        "document.querySelectorAll('details').forEach((folded) => (folded.open = true));"
        "return document.documentElement.scrollWidth - document.documentElement.clientWidth"
    )
    assert overflow == 0


def test_100_000_answers_stay_quick(driver, studies, tmp_path):
    small, files = studies["one"][0], {}
    for name in ("answers", "answer_stats", "scores", "labels"):
        rows = small.rows(name).merge(pd.Series(range(500), name="copy"), how="cross")
        rows["id"] += "-" + rows.pop("copy").astype(str)
        store.write_frame(files.setdefault(name, tmp_path / f"{name}.parquet"), rows)
    reader = Reader(driver, Results(small.metadata, small.files | files), tmp_path)
    assert reader.file.stat().st_size < 2e6
    assert "a random sample of 3,000 of the 100,000 answers" in reader.find("#answers").text
    start = time.monotonic()
    show(driver, reader.file)
    reader.find("#threshold").send_keys(Keys.END)
    assert (reader.matches, reader.figures()[0]) == (3000, 90_000)
    assert time.monotonic() - start < 10


@pytest.mark.filterwarnings("error:Glyph")
def test_a_figure_draws_a_chinese_name_in_an_installed_font(studies):
    need("fc-list")
    with style.styled():
        figure = FIGURES["cost"].build(studies["several"][0])
        make_legible(figure)
        figure.draw_without_rendering()
    # A font may have these four characters, though fontconfig does not list it for Chinese.
    has_font = subprocess.check_output(["fc-list", ":charset=901a 4e49 5343 95ee:scalable=true"])
    chinese = "通义千问" if has_font else "[U+901A][U+4E49][U+5343][U+95EE]"
    assert [axes.get_title() for axes in figure.axes] == [MODELS[0], chinese, MARKUP]


def test_each_answer_shows_its_image_which_the_page_holds_once(driver, tmp_path):
    wide, tall, gone = (str(tmp_path / name) for name in ("wide.png", "tall.png", "gone.png"))
    Image.new("RGB", (40, 20)).save(wide)
    Image.new("RGB", (20, 40)).save(tall)
    results = planted(tmp_path, 20, edit=lambda rows: rows.assign(image=[wide, "", tall, gone] * 5))
    reader = Reader(driver, results, tmp_path)
    assert reader.file.read_text(encoding="utf-8").count("data:image/webp") == 2
    assert "thumbnails of 2 of their 3 images" in reader.find("#answers").text
    reader.choose("sort", "As in the file")
    widths = """return Promise.all([...document.querySelectorAll("#rows tr")].map(async (row) => {
        const image = row.querySelector("img");
        await image?.decode();
        return image?.naturalWidth;
    }))"""
    assert driver.execute_script(widths)[:4] == [40, None, 20, None]
    assert gone in reader.texts("#rows tr")[3]
