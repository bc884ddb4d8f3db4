"""`Checker`, the Python API."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

from secondguess.checker.abstention import AbstentionPolicy
from secondguess.checker.answering import LOCAL_MODELS
from secondguess.checker.engine import Engine, Learnt, Scored
from secondguess.checker.questions import Entry, entries_of, is_conversation, question_from
from secondguess.checker.results import Pick, Result, pick_of, result_of
from secondguess.checker.study_results import StudyResults
from secondguess.config import Detector, parse_study
from secondguess.config.resolved import ResolvedStudy
from secondguess.detectors import plugins
from secondguess.detectors.catalog import find
from secondguess.errors import UserError
from secondguess.evaluation.abstention import Goal
from secondguess.pipeline.compatibility import scorers_of
from secondguess.pipeline.resolve import resolve
from secondguess.records import Level
from secondguess.tasks.registry import DEFAULT_TASK, LONG_ANSWER_TOKENS, TASKS

__all__ = ["Checker", "Result"]
_AT_ONCE = 250  # questions, which bounds the memory
_USUAL = ("msp", "ppl-aic")  # unless the task has detectors of its own, or there is no model
# It stands for no model: answers, samples and log-probabilities come with the questions.
_LOG = {"name": "a log", "answers": "answer", "samples": "samples", "logprobs": "logprobs"}


def _with_defaults(model: Any, detectors: Any, task: str) -> tuple[Any, Any]:
    """Return the model and the detectors, of which None stands for the task's own."""
    own = TASKS.get(task)
    if detectors is not _USUAL:
        return _LOG if model is None else model, detectors
    if model is not None:
        return model, None if own and own.detectors else _USUAL
    if own and own.prompt.has_context:  # Passages are enough to score with.
        return {"name": _LOG["name"], "answers": "answer"}, None
    return _LOG, ["msp", "ppl"]


def _loaded(model: Any, tokenizer: Any) -> dict[str, Any]:
    """Return a study's entry for the caller's model."""
    if tokenizer is None:
        raise UserError("A loaded model needs its tokenizer: Checker(model, tokenizer).")
    dtype = str(model.dtype).removeprefix("torch.")
    entry = {"name": "loaded", "device": "cpu" if model.device.type == "cpu" else "auto"}
    return entry | ({"dtype": dtype} if dtype != "float64" else {})


def _unwrapped(model: Any) -> Any:
    """A PEFT model's adapters are inside its base model."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def _with_claim_detectors(study: ResolvedStudy, detectors: list[Detector]) -> ResolvedStudy:
    claims = study.claim_settings.model_copy(update={"detectors": detectors})
    return study.model_copy(update={"claims": claims})


def _with_samples(study: ResolvedStudy, samples: int, is_read: bool) -> ResolvedStudy:
    """Draw another number of samples than the study did, which must change no score."""
    if not isinstance(samples, int) or samples < 0:
        raise UserError(f"`samples` is a count, such as 0, and not {samples!r}.")
    if is_read and samples != study.sampling.samples:
        raise UserError(
            f"The detector reads samples, and its calibration holds for the study's "
            f"{study.sampling.samples}. Leave out `samples`, or choose a `detector` such as msp."
        )
    return study.model_copy(
        update={"sampling": study.sampling.model_copy(update={"samples": samples})}
    )


def _mention_unread_samples(engine: Engine, remedy: str) -> None:
    spec = engine.spec
    if spec.model.endpoint and spec.sampling.samples and not engine.reads_samples:
        warnings.warn(
            f"No detector reads the {spec.sampling.samples} samples that each question requests "
            f"from {spec.model.endpoint.url}. To request none, {remedy}.",
            stacklevel=3,
        )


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
    with its `tokenizer`, which for images is its processor. With None, the questions bring their
    answers, and any samples and log-probabilities that are needed. `detectors` are names, entries
    of a study's list, or your own functions. The other keywords are a study's or its model's, and
    `task` and `extract` are a dataset's. With `claims`, the default for questions is a long answer,
    without examples.

    Any number of threads may call a checker.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        *,
        detectors: str | Sequence[str | Mapping[str, Any] | Callable[..., Any]] = _USUAL,
        prompt: Mapping[str, Any] | None = None,
        sampling: Mapping[str, Any] | None = None,
        helpers: Mapping[str, Any] | None = None,
        seed: int = 0,
        task: str = "qa",
        claims: bool | Mapping[str, Any] = False,
        refusals: Sequence[str] = (),
        thinking: bool | None = None,
        max_thinking_tokens: int | None = None,
        think_end_token: str | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        extract: str | None = None,
    ) -> None:
        if claims not in (False, None) and task == DEFAULT_TASK and prompt is None:
            prompt = {"template": "{question}"}
            sampling = {"max_new_tokens": LONG_ANSWER_TOKENS, **(sampling or {})}
        loaded, (model, detectors) = None, _with_defaults(model, detectors, task)
        if isinstance(model, str | os.PathLike | Mapping):
            if tokenizer is not None:
                raise UserError("A `tokenizer` goes with a loaded model. A name brings its own.")
            entry = dict(model) if isinstance(model, Mapping) else {"name": os.fspath(model)}
        else:
            entry, loaded = _loaded(model, tokenizer), (_unwrapped(model), tokenizer)
        chat = {
            "thinking": thinking,
            "max_thinking_tokens": max_thinking_tokens,
            "think_end_token": think_end_token,
            "chat_template_kwargs": chat_template_kwargs,
        }
        entry |= {name: value for name, value in chat.items() if value is not None}
        if not isinstance(detectors, str | None):
            detectors = [plugins.remember(d) if callable(d) else d for d in detectors]
        given = parse_study(
            {"name": "checker", "models": [entry], "detectors": detectors, "seed": seed}
            | {"datasets": [{"name": "asked", "path": "asked", "task": task, "extract": extract}]}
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
        with LOCAL_MODELS:
            self._engine = Engine(study, study.models[0], study.datasets[0], loaded)
        if "samples" not in (sampling or {}):
            _mention_unread_samples(self._engine, 'pass `sampling={"samples": 0}`')
        self._conversing: Callable[[], Engine] = cache(self._engine.for_conversations)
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
        samples: int | None = None,
    ) -> Self:
        """Return a checker with a finished study's settings, calibration and threshold.

        `file` is the study's YAML file. `model` and `dataset` choose among several. By default,
        `detector` is the recommended one, `label` the first, and the threshold the report's. One
        of `error`, `precision`, `recall` and `coverage` chooses another. `claims` is true for the
        study's best claim detector, or names one. `samples=0` draws none, which suits any detector
        that reads none.
        """
        goal = _goal(error=error, precision=precision, recall=recall, coverage=coverage)
        path = Path(file).expanduser().resolve()
        # The study ran in its file's folder, or else in this one.
        with (
            LOCAL_MODELS,
            contextlib.chdir(path.parent if (path.parent / "results").is_dir() else "."),
        ):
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
            if samples is not None:
                scorers = scorers_of(study, finished.model, finished.dataset)
                study = _with_samples(study, samples, any(one.samples for _, one in scorers))
            checker._engine = Engine(
                study, finished.model, finished.dataset, None, learnt, finished.revisions
            )
        checker._conversing = lambda: checker._engine  # The calibration is for the study's prompt.
        if samples is None:
            _mention_unread_samples(checker._engine, "pass `samples=0`, as a study's `samples: 0`")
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

    def _scored(self, questions: Entry | Iterable[Entry]) -> Iterator[Scored]:
        entries = entries_of(questions)
        engines = [self._conversing() if is_conversation(e) else self._engine for e in entries]
        asked = [
            (engine, question_from(entry, number, engine.spec, engine.needs_answers))
            for number, (entry, engine) in enumerate(zip(entries, engines, strict=True))
        ]
        for engine, pairs in groupby(asked, itemgetter(0)):
            own = [question for _, question in pairs]
            for start in range(0, len(own), _AT_ONCE):
                yield from engine.run(own[start : start + _AT_ONCE])

    def _result(self, scored: Scored) -> Result:
        return result_of(scored, self._policy, self._claim_threshold)

    def ask(self, questions: Entry | Iterable[Entry]) -> list[Result]:
        """Return a result for each question, in order.

        A question is a text, or a mapping with `question` and perhaps `id`, `context`, `choices`,
        `image`, `answer`, `samples`, `logprobs`, `scores` and `row`. `messages` may replace
        `question`, and `answer` too. The id keys the random numbers, and by default is its place in
        the list. An image is the path of a file, and `context` a passage or a list of them.
        """
        return [*map(self._result, self._scored(questions))]

    def pick(
        self, questions: Entry | Iterable[Entry], detector: str | None = None, *, vote: bool = True
    ) -> list[Pick]:
        """Return the best of each question's samples, as a study's table `picking` finds it.

        That is the winner of a vote, which is weighted by `detector` if you name one. With
        `vote=False`, it is the sample that the detector doubts least.
        """
        pickers = self._engine.pickers
        if detector not in pickers and (detector or not vote):
            raise UserError(
                "Name one of this checker's detectors that can score a sample: "
                f"{', '.join(pickers) or 'it has none, so add one such as ppl'}."
            )
        if not self._engine.spec.sampling.samples:
            raise UserError("There are no samples to pick from. Raise `samples`.")
        score = pickers.get(detector or "")
        return [pick_of(one, self._result(one), score, vote) for one in self._scored(questions)]

    def score(
        self,
        question: str | Sequence[Mapping[str, Any]],
        answer: str,
        *,
        samples: Sequence[str] | None = None,
        context: str | Sequence[str] | None = None,
        image: str | os.PathLike[str] | None = None,
        choices: Sequence[str] | None = None,
        logprobs: Any = None,
        scores: Mapping[str, float] | None = None,
        row: Mapping[str, Any] | None = None,
    ) -> Result:
        """Score an answer that you supply. Without `samples`, the model draws them.

        `question` may be the list of messages that led to it.
        """
        entry = {"messages" if isinstance(question, list) else "question": question}
        given = {"answer": answer, "samples": samples, "context": context, "image": image}
        further = {"choices": choices, "logprobs": logprobs, "scores": scores, "row": row}
        return self.ask([{**entry, **given, **further}])[0]
