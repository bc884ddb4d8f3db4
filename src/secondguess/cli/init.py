"""Start a study in a folder."""

import csv
import io
import shlex
from argparse import Namespace
from pathlib import Path

from secondguess.data.builtin import DEMO_FILE
from secondguess.data.files import read_questions
from secondguess.errors import UserError
from secondguess.storage import store

_STARTERS = Path(__file__).with_name("starters")
_QUESTIONS = {"plain": 40, "paper": 100}


def _sample(count: int) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["id", "question", "answer", "answer 2"])
    for number, question in enumerate(read_questions(DEMO_FILE)[:count], 1):
        table.writerow([number, question.text, *[*question.references, ""][:2]])
    return text.getvalue()


def main(options: Namespace) -> None:
    folder: Path = options.folder
    kind, questions = "paper" if options.paper else "plain", folder / "questions.csv"
    files = {folder / f.name: f for f in sorted((_STARTERS / kind).iterdir()) if f.is_file()}
    for file in filter(Path.exists, files):
        command = "secondguess init --paper" if options.paper else "secondguess init"
        raise UserError(f"{file} exists, and was left alone. Name another folder: `{command} NEW`.")
    for file, starter in files.items():
        store.write_text(file, starter.read_text(encoding="utf-8"))
    wrote, count = f"Wrote {', '.join(map(str, files))}", _QUESTIONS[kind]
    if questions.exists():
        print(f"{wrote}. The study reads your {questions}.")
    else:
        store.write_text(questions, _sample(count))
        print(f"{wrote}, and {count} model-written sample questions in {questions}.")
    move = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    print(
        f"Next: {move}secondguess run study.yaml"
        + (" && pdflatex paper.tex" if options.paper else "")
    )
