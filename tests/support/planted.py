"""A study's result files, from planted scores and through the product's own evaluation."""

import numpy as np
import pandas as pd
from builders import resolved

from secondguess.evaluation.abstention import abstention_frame
from secondguess.evaluation.biases import lengths_frame
from secondguess.evaluation.pairs import line_up, unlabelled_scores
from secondguess.evaluation.recommendation import recommendations_frame
from secondguess.evaluation.selective import selective_frame
from secondguess.evaluation.stage import evaluate
from secondguess.evaluation.threshold import thresholds_frame
from secondguess.pipeline.metadata import metadata_of
from secondguess.report.registry import figure_names
from secondguess.report.results import Results
from secondguess.storage import store

# By detector: how far it puts wrong answers above right ones, and its helper's inputs.
DETECTORS = {"length": (0, 0), "msp": (2, 0), "ppl-aic": (1, 9)}
PLACE = ["model", "dataset", "id"]


def answers_for(place, count, random):
    """Of every 20 answers, one is declined and one is empty. About 40% are wrong."""
    numbers = np.arange(count)
    wrong = random.random(count) < 0.4 if count > 2 else numbers == 0
    status = np.select([numbers % 20 == 18, numbers % 20 == 19], ["declined", "empty"], "answered")
    said = pd.Series(2 * numbers + wrong).astype(str).where(status == "answered", "I cannot say.")
    return pd.DataFrame(
        dict(zip(PLACE, [*place, [f"q{n}" for n in numbers]], strict=True))
        | {"question": [f"What is twice {n}?" for n in numbers], "status": status}
        | {"answer": said.where(status != "empty", ""), "wrong": wrong}
        | {"references": [[str(2 * n)] for n in numbers], "samples": [["7", "", "7"]] * count}
    )


def planted(folder, count=200, detectors=DETECTORS, unlabelled=False, edit=None, **study):
    """`edit` may change the frame of answers. The figures are not drawn."""
    study = {"name": "planted", "models": ["owner/bot"], "datasets": ["faq.csv"]} | study
    study = resolved(study | {"detectors": [*detectors], "labels": ["rouge"]})
    metadata, random = metadata_of(study), np.random.default_rng(0)
    if unlabelled:
        nothing = {"places": [], "models": {}, "datasets": {}, "tasks": {}, "labels": []}
        swept = (*metadata.swept[:2], "")
        metadata = metadata.model_copy(
            update=nothing | {"unlabelled": metadata.places, "swept": swept}
        )
    places = [*metadata.places, *metadata.unlabelled]
    answers = pd.concat([answers_for(place, count, random) for place in places], ignore_index=True)
    answers = edit(answers) if edit else answers
    scores = pd.concat(
        answers[PLACE].assign(
            detector=name, score=shift * answers["wrong"] + random.normal(size=len(answers))
        )
        for name, (shift, _) in detectors.items()
    )
    labels = answers[[*PLACE, "wrong", "status"]].assign(
        label="rouge", quality=1.0 - answers["wrong"]
    )
    labels = labels[:0] if unlabelled else labels
    stats = answers[[*PLACE, "status"]].assign(
        truncated=False,
        truncated_samples=0,
        empty_samples=0,
        greedy_tokens=3,
        samples_without_logprobs=answers.index % 100 == 0,
    )
    costs = pd.DataFrame(
        {
            "model": model,
            "dataset": dataset,
            "detector": name,
            "decoded_tokens": 3,
            "helper_inputs": inputs,
        }
        for model, dataset in places
        for name, (_, inputs) in detectors.items()
    )
    pairs, others = [*line_up(metadata, scores, labels)], unlabelled_scores(metadata, scores, stats)
    evaluated = evaluate(metadata, pairs) | {
        "costs": costs,
        "recommendations": recommendations_frame(metadata, pairs, costs, stats),
        "abstention": abstention_frame(metadata, pairs, others),
        "thresholds": thresholds_frame(metadata, pairs, others),
        "selective": selective_frame(metadata, pairs),
        "lengths": lengths_frame(metadata, pairs, stats),
    }
    stored = {
        "answers": answers.drop(columns="wrong"),
        "answer_stats": stats,
        "scores": scores,
        "labels": labels,
    }
    for suffix, frames in (("csv", evaluated), ("parquet", stored)):
        for name, frame in frames.items():
            store.write_frame(folder / f"{name}.{suffix}", frame)
    data = {
        name: {"source": "nowhere", "revision": None, "questions": count, **settings.as_config()}
        for name, settings in study.settings.items()
    }
    record = {"config": study.as_config(), "data": data, "models": {}, "hardware": []}
    store.write_json(folder / "provenance.json", record)
    files = {path.stem: str(path) for path in folder.iterdir()}
    pictures = [folder / f"{name}.png" for name in figure_names(metadata)]
    for path in pictures:
        path.write_bytes(b"")
    return Results(metadata, files | {"pictures": pictures})
