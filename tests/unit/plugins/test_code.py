"""A signal is stored under a digest of its own code."""

import pytest

from secondguess.plugins import loading

FILES = {
    "mine.py": '''"""My file."""
import math
import tools
from kit.parts import scaled
from secondguess.detectors import detector
from secondguess.signals import signal

PROMPT = "Sure?"
WEIGHT = 2
TABLE = {}
TABLE["a"] = 1


def registered(function):
    TABLE[function.__name__] = function
    return function


@registered
def by_table():
    return "registered"


def clip(value):
    return min(value, 9)


def unused():
    return "unused"


@signal
def doubt(answers, words=3):
    """The signal."""
    import late

    mine = [clip(scaled(tools.first(PROMPT))) + late.K + TABLE["a"] for _ in answers]  # a comment
    return mine


@detector(title="Mine")
def mine(doubt, layer=4):
    return WEIGHT * math.exp(doubt) + tools.second()


if __name__ == "__main__":
    print("main")
''',
    "tools.py": "BASE = 5\ndef first(text):\n    return BASE\ndef second():\n    return 6\n",
    "late.py": "K = 7\n",
    "kit/parts.py": "from .units import UNIT\ndef scaled(x):\n    return x * UNIT\n",
    "kit/units.py": "UNIT = 8\n",
}


def digest_in(folder, old="", new=""):
    assert not old or sum(text.count(old) for text in FILES.values()) == 1
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    found = loading.load(str(folder / "mine.py"))
    return found.digest(found.of_kind("signal")["doubt"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("WEIGHT = 2", "WEIGHT = 3"),
        ("math.exp(doubt)", "math.log(doubt)"),
        ("layer=4", "layer=5"),
        ('title="Mine"', 'title="Other"'),
        ("import math", "import math, json\n\n\n"),
        ("# a comment", "# another"),
        ("The signal.", "Its description."),
        ('"unused"', '"still unused"'),
        ('"main"', '"other"'),
        ("return 6", "return 66"),
    ],
)
def test_an_edit_that_cannot_change_it_keeps_its_digest_in_any_folder(tmp_path, old, new):
    assert digest_in(tmp_path / "a") == digest_in(tmp_path / "b", old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("words=3", "words=4"),
        ("Sure?", "Really?"),
        ("min(value, 9)", "min(value, 10)"),
        ('TABLE["a"] = 1', 'TABLE["a"] = 2'),
        ('"registered"', '"changed"'),
        ("BASE = 5", "BASE = 55"),
        ("K = 7", "K = 77"),
        ("UNIT = 8", "UNIT = 88"),
        ("WEIGHT = 2", "import random\nWEIGHT = random.seed(1)"),
    ],
)
def test_an_edit_that_may_change_it_changes_its_digest(tmp_path, old, new):
    assert digest_in(tmp_path, old, new) != digest_in(tmp_path)


@pytest.mark.parametrize("lookup", ["globals()['WEIGHT']", "eval('WEIGHT')"])
def test_a_name_that_is_looked_up_as_a_text_counts(tmp_path, monkeypatch, lookup):
    monkeypatch.setitem(FILES, "mine.py", FILES["mine.py"].replace("late.K", lookup))
    before = digest_in(tmp_path)
    assert digest_in(tmp_path, "WEIGHT = 2", "WEIGHT = 3") != before
    (tmp_path / "scratch.py").write_text("def (")
    assert digest_in(tmp_path, "# a comment", "# another") == before


def test_two_folders_may_have_modules_of_one_name(tmp_path):
    digest_in(tmp_path / "a")
    digest_in(tmp_path / "b", "return 6", "return 66")
    found = [loading.load(str(tmp_path / name / "mine.py")).of_kind("detector") for name in "ab"]
    assert [one["mine"].function(0) for one in found] == [8, 68]


@pytest.mark.parametrize("use", ["kit.units.UNIT", "vars(kit)['units'].UNIT"])
def test_a_submodule_counts_that_only_its_package_imports(tmp_path, monkeypatch, use):
    code = FILES["mine.py"].replace("from kit.parts import scaled", "import kit")
    monkeypatch.setitem(FILES, "mine.py", code.replace("scaled(tools.first(PROMPT))", use))
    monkeypatch.setitem(FILES, "kit/__init__.py", "from .units import OTHER\n")
    monkeypatch.setitem(FILES, "kit/units.py", "UNIT = 8\nOTHER = 1\n")
    assert digest_in(tmp_path, "UNIT = 8", "UNIT = 88") != digest_in(tmp_path)
