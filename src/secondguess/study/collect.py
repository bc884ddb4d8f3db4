"""Collect the files in `results/<name>/` from which everything else is made."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from secondguess.evaluation.folds import FOLDS, asked_text, groups_of
from secondguess.records import Capability, Generation, Question
from secondguess.signals.registry import SIGNALS
from secondguess.storage import store
from secondguess.storage.keys import digest
from secondguess.storage.shards import read_generations, read_origins
from secondguess.tasks.extraction import Extraction
from secondguess.text.refusals import status_of

Part = Mapping[str, Any]  # the names of a piece of a file, and the paths that it is read from


def _stack(frames: Iterable[pd.DataFrame], columns: str) -> pd.DataFrame:
    found = list(frames)
    if not found:
        return pd.DataFrame({name: pd.Series(dtype=str) for name in columns.split()})
    return pd.concat(found, ignore_index=True)[columns.split()]


def _without_logprobs(found: Generation) -> int:
    if found.access < Capability.LOGPROBS:
        return 0
    return sum(bool(np.isnan(found.answers[i].logprobs).any()) for i in found.scored_samples)


def answers(parts: Sequence[Part]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table of the answers' texts, and one of their statistics that holds no text."""
    texts, facts = [], []
    for part in parts:
        questions = [*store.read_records(Question, part["questions"])]
        asked = ((asked_text(q.asked, q.image), q.context) for q in questions)
        groups = groups_of((q.id for q in questions), asked)
        generations = read_generations(part["shards"], part["samples"])
        extraction, finals = part.get("extraction") and Extraction(**part["extraction"]), []
        for question, group, found in zip(questions, groups, generations, strict=True):
            attempts = [*question.references, *question.choices]  # even if one reads "Unknown"
            status = status_of(
                found.greedy.text, attempts, part["refusals"], found.status, part["task"]
            )
            place = {"model": part["model"], "dataset": part["dataset"], "id": found.id}
            if extraction:
                finals.append(extraction(found.greedy.text, found.choices))
            drawn = [found.answers[index] for index in found.samples]
            texts.append(
                place
                | {"question": found.question, "answer": found.greedy.text}
                | {"samples": [answer.text for answer in drawn], "references": question.references}
                | {"status": status, "reasoning": found.greedy.reasoning_text}
                | ({"final_answer": finals[-1]} if extraction else {})
                | ({"image": question.image} if question.image else {})
            )
            facts.append(
                place
                | {"answer_hash": digest(found.greedy.text), "truncated": found.greedy.truncated}
                | {"truncated_samples": sum(answer.truncated for answer in drawn)}
                | {"empty_samples": sum(not answer.text for answer in drawn)}
                | {"greedy_tokens": len(found.greedy.reasoning) + len(found.greedy.tokens)}
                | {"tree_tokens": found.decoded_tokens, "status": status, "group": group}
                | {"samples_without_logprobs": _without_logprobs(found)}
                | ({"has_final": bool(finals[-1])} if extraction else {})
                | {"answer_words": len(found.greedy.text.split())}
                | {"reference_words": min(map(len, map(str.split, question.references)), default=0)}
            )
    return pd.DataFrame(texts).fillna({"image": "", "final_answer": ""}), pd.DataFrame(facts)


def scores(parts: Sequence[Part]) -> pd.DataFrame:
    frames = (
        store.read_table(part["path"], ["id", part["column"]])
        .rename_columns(["id", "score"])
        .to_pandas()
        .assign(**part)
        for part in parts
    )
    return _stack(frames, "model dataset id detector score")


def _judged(part: Part) -> pd.DataFrame:
    quality = store.read_frame(part["quality_path"])
    return quality.assign(wrong=quality["quality"] < part["threshold"])


def labels(parts: Sequence[Part], facts: pd.DataFrame) -> pd.DataFrame:
    frames = (_judged(part).assign(**part) for part in parts)
    place = ["model", "dataset", "id"]
    judged = _stack(frames, "model dataset id label quality wrong")
    return judged.merge(facts[[*place, "status", "group"]], on=place)


def seeds(parts: Sequence[Part]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each seed's scores, and the labels of the very answers that they are of."""
    facts: dict[str, pd.DataFrame] = {}  # Seeds may share their answers.
    scored, labelled = [], []
    for part in parts:
        if (run := digest(part["answers"])) not in facts:
            facts[run] = answers([part["answers"]])[1]
        scored.append(scores(part["scores"]).assign(seed=part["seed"]))
        labelled.append(labels(part["labels"], facts[run]).assign(seed=part["seed"]))
    return pd.concat(scored, ignore_index=True), pd.concat(labelled, ignore_index=True)


def nested(parts: Sequence[Part]) -> pd.DataFrame:
    """Return the scores by which the variant of a trained detector is chosen for each fold."""
    names = [f"without_{fold}" for fold in range(FOLDS)]
    frames = (
        store.read_table(p["path"], ["id", "fold", *(f"{p['column']}@{k}" for k in range(FOLDS))])
        .rename_columns(["id", "fold", *names])
        .to_pandas()
        .assign(**p)
        for p in parts
    )
    return _stack(frames, " ".join(["model dataset id detector seed fold", *names]))


def _swept(part: Part) -> Iterator[pd.DataFrame]:
    table, judged = store.read_frame(part["path"]), _judged(part)
    settings = {part["column"]: part["setting"]}
    if part["setting"] is None:
        names = (name.rpartition("@") for name in table.columns)
        settings = {f"{own}@{layer}": layer for own, _, layer in names if own == part["column"]}
    for column, setting in settings.items():
        # float32 halves a committed file that has a score for every layer.
        found = table[["id"]].assign(score=table[str(column)].astype(np.float32))
        yield found.merge(judged, on="id").assign(**{**part, "setting": float(setting)})


def sweeps(parts: Sequence[Part]) -> pd.DataFrame:
    """Pair each run's scores with its own labels, since 16-bit runs can differ in a few answers."""
    frames = (
        frame.sort_values("setting", kind="stable")
        for _, own in groupby(parts, itemgetter("axis"))
        for frame in [pd.concat(frame for part in own for frame in _swept(part))]
    )
    return _stack(frames, "model dataset axis setting id detector score label wrong")


def costs(parts: Sequence[Part], facts: pd.DataFrame) -> pd.DataFrame:
    """Count what a detector takes per question, in units that do not depend on the machine."""
    tokens = facts.groupby(["model", "dataset"])[["greedy_tokens", "tree_tokens"]].mean()
    rows = []
    for part in parts:
        decoded = tokens["tree_tokens" if part["sampled"] else "greedy_tokens"]
        read = {"helper_inputs": 0.0, "model_passes": 0.0}
        for signal, shards in part["signals"].items():
            kind = "model_passes" if SIGNALS[signal].role == "generator" else "helper_inputs"
            read[kind] += np.mean([origin.inputs for origin in read_origins(shards)])
        rows.append(
            {name: part[name] for name in ("model", "dataset", "detector")}
            | {"decoded_tokens": decoded[part["model"], part["dataset"]], **read}
        )
    return pd.DataFrame(rows)


def models(parts: Sequence[Part]) -> pd.DataFrame:
    """Describe the models. `parameters` is 0 if unknown, or if the model only read the answers."""
    frame = pd.DataFrame({"model": p["model"], **store.read_json(p["record"])} for p in parts)
    frame = frame.drop(columns="packed_bytes", errors="ignore")
    return frame.assign(parameters=frame["parameters"] * [part["wrote"] for part in parts])


def spreadsheet(answers: pd.DataFrame, scores: pd.DataFrame, labels: pd.DataFrame) -> str:
    """Write a row for each answer. Excel needs the byte-order mark to read UTF-8."""
    place = ["model", "dataset", "id"]
    sheet = answers.drop(columns="samples").assign(references=answers["references"].map(" | ".join))
    if "reasoning" in sheet and not sheet["reasoning"].any():
        sheet = sheet.drop(columns="reasoning")
    for frame, kind, value in ((labels, "label", "wrong"), (scores, "detector", "score")):
        wide = frame.pivot(index=place, columns=kind, values=value)[frame[kind].unique()]
        sheet = sheet.join(wide.add_prefix(f"{value}_"), on=place) if len(frame) else sheet
    return "\N{BYTE ORDER MARK}" + store.as_csv(sheet, line_end="\r\n")
