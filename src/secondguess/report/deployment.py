"""The page gives the lines of Python that put a verdict to use."""

import json
from collections.abc import Mapping
from typing import Any

from secondguess.config.metadata import StudyMetadata
from secondguess.tasks.prompts import placeholders

_WIDTH = 66  # characters that fit beside the verdict


def _call(start: str, *values: object, **keywords: object) -> str:
    def literal(value: object) -> str:
        return str(value) if value is True else json.dumps(value, ensure_ascii=False)

    arguments = [*map(literal, values), *(f"{key}={literal(v)}" for key, v in keywords.items())]
    line = f"{start}({', '.join(arguments)})"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([f"{start}(", *(f"    {argument}," for argument in arguments), ")"])


def _checking(provenance: Mapping[str, Any], model: str, dataset: str) -> str:
    """Return the line that scores an answer, with all that the study's model and prompt need."""
    # The record cuts a name that looks like a path outside the folder, so either may be missing.
    entries: dict[str, Any] = {entry["name"]: entry for entry in provenance["config"]["models"]}
    entry = entries.get(model, {})
    data = provenance["data"].get(dataset)
    given: dict[str, object] = {}
    if entry.get("samples"):
        given["samples"] = ["Another answer", "And another"]
    if data and "context" in placeholders(data["prompt"]["template"]):
        given["context"] = "Its passage"
    if entry.get("answers"):
        return _call("result = checker.score", "Your question", "Its answer", **given)
    question = {"question": "Your question", **given} if given else "Your question"
    return _call("[result] = checker.ask", question)


def deploying_lines(
    metadata: StudyMetadata,
    provenance: Mapping[str, Any],
    file: str,
    place: tuple[str, str],
    claims: bool = False,
) -> str:
    """Return a program that checks one new answer as the study did for a model and a dataset."""
    model, dataset = place
    places = {*metadata.places, *metadata.unlabelled}
    places |= {(pair.model, pair.dataset) for pair in metadata.claim_pairs}
    choices: dict[str, str | bool] = {}
    if any(other != model for other, _ in places):
        choices["model"] = model
    if sum(other == model for other, _ in places) > 1:
        choices["dataset"] = dataset
    if claims:
        choices["claims"] = True
    shown = "[claim.text for claim in result.claims if claim.doubtful]"
    lines = [
        "from secondguess import Checker\n",
        _call("checker = Checker.from_study", file, **choices),
        _checking(provenance, model, dataset),
        f"print({shown})"
        if claims
        else 'print("I am not sure." if result.abstain else result.answer)',
    ]
    return "\n".join(lines)
