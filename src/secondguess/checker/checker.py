"""`Checker`, the Python API."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from secondguess.checker.abstention import AbstentionPolicy
from secondguess.checker.engine import Engine, Learnt
from secondguess.checker.highlighting import Claim, marked
from secondguess.checker.study_results import StudyResults
from secondguess.config import Detector, Model, parse_study
from secondguess.config.resolved import ResolvedStudy
from secondguess.detectors import plugins
from secondguess.detectors.catalog import find
from secondguess.errors import UserError, unknown
from secondguess.evaluation.abstention import Goal
from secondguess.pipeline.resolve import resolve
from secondguess.records import Level, Question, Status
from secondguess.tasks.registry import DEFAULT_TASK, LONG_ANSWER_TOKENS

_AT_ONCE = 250  # questions, which bounds the memory
_KEYS = ("question", "id", "context", "answer", "samples", "references")


@dataclass(frozen=True)
class Result:
    id: str
    question: str
    answer: str
    samples: list[str]
    scores: dict[str, float]  # higher means more likely wrong, and NaN undefined
    confidence: float | None = None  # from a study with labels: the expected quality
    abstain: bool | None = None  # from a study
    claims: list[Claim] | None = None  # if they were asked for
    status: Status = "answered"  # or declined, empty or failed


def _loaded(model: Any, tokenizer: Any) -> Model:
    if tokenizer is None:
        raise UserError("A loaded model needs its tokenizer: Checker(model, tokenizer).")
    dtype = str(model.dtype).removeprefix("torch.")
    return Model.model_validate(
        {"name": "loaded", "device": "cpu" if model.device.type == "cpu" else "auto"}
        | ({"dtype": dtype} if dtype != "float64" else {})
    )


def _unwrapped(model: Any) -> Any:
    """A PEFT model's adapters are inside its base model."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def _with_claim_detectors(study: ResolvedStudy, detectors: list[Detector]) -> ResolvedStudy:
    claims = study.claim_settings.model_copy(update={"detectors": detectors})
    return study.model_copy(update={"claims": claims})


def _goal(**targets: float | None) -> Goal | None:
    given = [(rule, target) for rule, target in targets.items() if target is not None]
    if len(given) > 1:
        raise UserError(f"One threshold cannot follow {' and '.join(dict(given))}. Keep one.")
    for rule, target in given:
        if not 0 < target <= 1 or (rule, target) == ("error", 1):
            raise UserError(f"`{rule}` is a share between 0 and 1, such as 0.2, and not {target}.")
    return next(iter(given), None)


class Checker:
    """Answers questions and scores the answers, as a study with the same settings does.

    `model` is a Hub id, a folder, an entry of a study's `models`, or a loaded transformers model
    with its `tokenizer`. `detectors` are names, entries of a study's list, or your own functions.
    The other keywords are a study's, and `task` is a dataset's. With `claims`, the default for
    questions is a long answer, without examples.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        *,
        detectors: str | Sequence[str | Mapping[str, Any] | Callable[..., Any]] = (
            "msp",
            "ppl-aic",
        ),
        prompt: Mapping[str, Any] | None = None,
        sampling: Mapping[str, Any] | None = None,
        helpers: Mapping[str, Any] | None = None,
        seed: int = 0,
        task: str = "qa",
        claims: bool | Mapping[str, Any] = False,
        refusals: Sequence[str] = (),
    ) -> None:
        if claims not in (False, None) and task == DEFAULT_TASK and prompt is None:
            prompt = {"template": "{question}"}
            sampling = {"max_new_tokens": LONG_ANSWER_TOKENS, **(sampling or {})}
        loaded = None
        if isinstance(model, str | os.PathLike | Mapping):
            if tokenizer is not None:
                raise UserError("A `tokenizer` goes with a loaded model. A name brings its own.")
            entry: Any = dict(model) if isinstance(model, Mapping) else os.fspath(model)
        else:
            entry, loaded = _loaded(model, tokenizer), (_unwrapped(model), tokenizer)
        if not isinstance(detectors, str):
            detectors = [plugins.remember(d) if callable(d) else d for d in detectors]
        given = parse_study(
            {"name": "checker", "models": [entry], "detectors": detectors, "seed": seed}
            | {"datasets": [{"name": "asked", "path": "asked", "task": task}]}
            | {"prompt": prompt, "sampling": sampling, "helpers": helpers, "claims": claims}
            | {"refusals": refusals}
        )
        study, named = (
            resolve(given, read_datasets=False),
            {detector.name for detector in given.detectors},
        )
        # Here, `all` leaves out what has to be fitted.
        usable = [d for d in study.detectors if d.name in named or not find(d.kind).method.fit]
        study = study.model_copy(update={"detectors": usable})
        if study.claims:
            named = {detector.name for detector in given.claim_settings.detectors}
            usable = [d for d in study.claims.detectors if d.name in named or d.name != "focus"]
            study = _with_claim_detectors(study, usable)
        self._engine = Engine(study, study.models[0], study.datasets[0], loaded)
        self._policy: AbstentionPolicy | None = None
        self._claim_threshold: float | None = None

    @classmethod
    def from_study(
        cls,
        file: str | os.PathLike[str],
        *,
        model: str | None = None,
        dataset: str | None = None,
        detector: str | None = None,
        label: str | None = None,
        error: float | None = None,
        precision: float | None = None,
        recall: float | None = None,
        coverage: float | None = None,
        claims: bool | str = False,
    ) -> Self:
        """Return a checker with a finished study's settings, calibration and threshold.

        `file` is the study's YAML file. `model` and `dataset` choose among several. By default,
        `detector` is the recommended one, `label` the first, and the threshold the report's. One
        of `error`, `precision`, `recall` and `coverage` chooses another. `claims` is true for the
        study's best claim detector, or names one.
        """
        goal = _goal(error=error, precision=precision, recall=recall, coverage=coverage)
        path = Path(file).expanduser().resolve()
        # The study ran in its file's folder, or else in this one.
        with contextlib.chdir(path.parent if (path.parent / "results").is_dir() else "."):
            finished = StudyResults(path, model, dataset)
            checker = cls.__new__(cls)
            checker._policy = checker._claim_threshold = None
            study = finished.study.model_copy(update={"detectors": [], "claims": None})
            learnt: dict[tuple[str, Level], Learnt] = {}
            if not finished.dataset.has_claims:
                chosen = finished.detector(detector)
                checker._policy = finished.policy(chosen, label, goal)
                study = study.model_copy(update={"detectors": [chosen]})
                learnt |= finished.learnt(chosen, level="answer")
            if claims or finished.dataset.has_claims:
                name = claims if isinstance(claims, str) else None if study.detectors else detector
                chosen, checker._claim_threshold = finished.claim_detector(name)
                study = _with_claim_detectors(finished.for_new_claims(study, chosen), [chosen])
                learnt |= finished.learnt(chosen, level="claim")
            checker._engine = Engine(
                study, finished.model, finished.dataset, None, learnt, finished.revisions
            )
        return checker

    @property
    def detector(self) -> str | None:
        """This is the detector behind `confidence` and `abstain`."""
        return self._policy.detector if self._policy else None

    @property
    def threshold(self) -> float | None:
        return self._policy.threshold.value if self._policy else None

    @property
    def error(self) -> float | None:
        """This is the error rate that the threshold guarantees, if it guarantees any."""
        if self._policy and self._policy.threshold.rule == "error":
            return self._policy.threshold.target
        return None

    def ask(self, questions: str | Iterable[str | Mapping[str, Any]]) -> list[Result]:
        """Return a result for each question, in order.

        A question is a text, or a mapping with `question` and perhaps `id`, `context`, `answer` and
        `samples`. The id keys the random numbers, and by default is its place in the list.
        """
        listed = [questions] if isinstance(questions, str | Mapping) else questions
        asked = [self._question(number, entry) for number, entry in enumerate(listed)]
        results, policy = [], self._policy
        for start in range(0, len(asked), _AT_ONCE):
            for scored in self._engine.run(asked[start : start + _AT_ONCE]):
                found, scores = scored.generation, scored.scores
                samples = [found.answers[index].text for index in found.samples]
                status = scored.status
                results.append(
                    Result(
                        found.id,
                        found.question,
                        found.greedy.text,
                        samples,
                        scores,
                        policy.confidence(scores[policy.detector], status) if policy else None,
                        policy.abstains(scores[policy.detector], status) if policy else None,
                        marked(scored, self._claim_threshold),
                        status,
                    )
                )
        return results

    def score(
        self,
        question: str,
        answer: str,
        *,
        samples: Sequence[str] | None = None,
        context: str | None = None,
    ) -> Result:
        """Score an answer that you supply. Without `samples`, the model draws them."""
        entry = {"question": question, "answer": answer, "samples": samples, "context": context}
        return self.ask([entry])[0]

    def _question(self, number: int, entry: str | Mapping[str, Any]) -> Question:
        given = dict(entry) if isinstance(entry, Mapping) else {"question": entry}
        spec, place = self._engine.spec, f"Question {number}"
        for name in given.keys() - _KEYS:
            raise UserError(f"{place}: {unknown('key', name, _KEYS)}")
        text, answer, samples, context = map(
            given.get, ("question", "answer", "samples", "context")
        )
        if not isinstance(text, str) or not text.strip():
            raise UserError(f"{place} is {text!r}. Give a text.")
        texts = [answer or "", context or "", *(() if samples is None else samples)]
        if isinstance(samples, str) or not all(isinstance(item, str) for item in texts):
            raise UserError(
                f"{place}: `answer` and `context` are texts, and `samples` a list of them."
            )
        if answer is None and (samples is not None or self._engine.needs_answers):
            raise UserError(f"{place} needs its `answer`. Use `checker.score(question, answer)`.")
        if answer is not None and spec.model.endpoint and spec.needs:
            raise UserError(
                f"{place}: an endpoint gives no log-probabilities for an answer that you supply. "
                f"Use a local model, or only these: {', '.join(spec.fallbacks[0])}."
            )
        if spec.wording.has_context != (context is not None):
            raise UserError(
                f"{place}: a `context` and a `{{context}}` in the prompt's template go together. "
                "Give both or neither."
            )
        return Question(
            id=str(given.get("id", number)),
            text=text.strip(),
            references=[],
            context=(context or "").strip(),
            answer=answer,
            samples=None if samples is None else [*samples],
        )
