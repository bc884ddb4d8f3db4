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

_QUESTIONS = 40


def _sample() -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["id", "question", "answer", "answer 2"])
    for number, question in enumerate(read_questions(DEMO_FILE)[:_QUESTIONS], 1):
        table.writerow([number, question.text, *[*question.references, ""][:2]])
    return text.getvalue()


def main(options: Namespace) -> None:
    folder: Path = options.folder
    study, questions = folder / "study.yaml", folder / "questions.csv"
    if study.exists():
        raise UserError(
            f"{study} exists, and was left alone. Name another folder: `secondguess init NEW`."
        )
    store.write_text(study, Path(__file__).with_name("study.yaml").read_text(encoding="utf-8"))
    if questions.exists():
        print(f"Wrote {study}, which reads your {questions}.")
    else:
        store.write_text(questions, _sample())
        print(f"Wrote {study}, and {_QUESTIONS} model-written sample questions in {questions}.")
    move = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    print(f"Next: {move}secondguess run study.yaml")
