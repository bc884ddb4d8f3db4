"""Answer questions at the terminal."""

import json
import math
from argparse import Namespace
from collections import Counter
from dataclasses import asdict

from secondguess.checking.checker import Checker, Result
from secondguess.cli.parser import DEFAULT_MODEL
from secondguess.errors import UserError


def _checker(options: Namespace) -> Checker:
    if options.endpoint and (options.study or not options.model):
        raise UserError("--endpoint goes with --model, and not with --study.")
    if options.study:
        chosen = {"model": options.model, "dataset": options.dataset, "detector": options.detectors}
        return Checker.from_study(options.study, **chosen)
    model = {"name": options.model or DEFAULT_MODEL, "endpoint": options.endpoint}
    return Checker(model, **({"detectors": options.detectors} if options.detectors else {}))


def _described(checker: Checker, result: Result) -> str:
    samples = [f"{n} x {text or '(empty)'}" for text, n in Counter(result.samples).most_common()]
    facts = {
        "Question": [result.question],
        "Answer": [result.answer or "(empty)"],
        "Samples": samples,
        "Scores": [f"{name} {score:.4g}" for name, score in result.scores.items()],
    }
    facts["Scores"].append("(higher means more likely wrong)")
    if result.confidence is not None:
        facts["Confidence"] = [f"{result.confidence:.0%}"]
    if result.abstain is not None:
        promise = f"for at most {checker.error:.0%} wrong" if checker.error else "label-free"
        verdict = "abstain" if result.abstain else "answer"
        facts["Decision"] = [f"{verdict} (threshold {checker.threshold:.4g}, {promise})"]
    return "".join(
        f"{'' if row else f'{name}:':12}{line}\n"
        for name, lines in facts.items()
        for row, line in enumerate(lines)
    )


def main(options: Namespace) -> None:
    if options.answer is not None and len(options.questions) > 1:
        raise UserError("--answer goes with one question. Put the question in quotes.")
    checker, given = _checker(options), {"answer": options.answer, "context": options.context}
    for result in checker.ask({"question": text} | given for text in options.questions):
        # JSON has no NaN.
        scores = {name: x if math.isfinite(x) else None for name, x in result.scores.items()}
        as_json = json.dumps(asdict(result) | {"scores": scores}, ensure_ascii=False)
        print(as_json if options.json else _described(checker, result))
