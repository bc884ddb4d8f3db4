"""Fill in the defaults that depend on a study's tasks and on the registry."""

from dataclasses import replace
from importlib.util import find_spec

from secondguess.config import Dataset, Detector, Label, Prompt, Sampling, Study
from secondguess.data.builtin import BENCHMARKS, Benchmark
from secondguess.detectors.catalog import EVERY, find
from secondguess.errors import UserError
from secondguess.wording import LONG_ANSWER_TOKENS, OF_TASK, Task, Wording

TAGGER = "en_core_web_sm"


def task_of(dataset: Dataset) -> Task:
    benchmark = BENCHMARKS.get(dataset.source or dataset.name)
    return dataset.task or (benchmark.wording.task if benchmark else "qa")


def _benchmark(dataset: Dataset) -> Benchmark | None:
    """A built-in dataset's own wording and length limit go with its own task."""
    benchmark = BENCHMARKS.get(dataset.source or dataset.name)
    return benchmark if benchmark and benchmark.wording.task == task_of(dataset) else None


def prompt_of(study: Study, dataset: Dataset) -> tuple[Prompt, Wording]:
    """Of the prompt, only `examples` is left: the wording holds the rest."""
    prompt = dataset.prompt.over(study.prompt) if dataset.prompt else study.prompt
    benchmark = _benchmark(dataset)
    wording = benchmark.wording if benchmark else OF_TASK[task_of(dataset)]
    examples = min(prompt.examples, len(wording.examples))
    if prompt.template:  # our instruction and examples might contradict it
        wording = replace(wording, instruction="", template=prompt.template, cue="")
        examples *= "examples" in prompt.model_fields_set
    if prompt.instruction is not None:
        wording = replace(wording, instruction=prompt.instruction.strip())
    return Prompt(examples=examples), wording


def sampling_of(study: Study, dataset: Dataset) -> Sampling:
    sampling = dataset.sampling.over(study.sampling) if dataset.sampling else study.sampling
    if task_of(dataset) == "qa" or "max_new_tokens" in sampling.model_fields_set:
        return sampling
    benchmark = _benchmark(dataset)
    limit = benchmark.max_new_tokens if benchmark else LONG_ANSWER_TOKENS
    return sampling.model_copy(update={"max_new_tokens": limit})


def labels_of(study: Study, dataset: Dataset) -> list[Label]:
    task = task_of(dataset)
    labels = [label for label in study.labels if label.suits(task)]
    if not labels:
        raise UserError(
            f"labels: none of them is for the task of {dataset.name}, {task}. Add `rouge` or "
            "`chrf`, or list that task in a label's `tasks`."
        )
    return labels


def obstacle(study: Study, detector: Detector) -> str | None:
    """Why the study cannot serve a detector."""
    scorer = find(detector.kind)
    if scorer.samples > study.sampling.samples:
        return f"it needs `sampling.samples` of at least {scorer.samples}."
    if scorer.method.background == "required":
        for model, dataset in study.places:
            if not study.background(detector, model, dataset):
                return (
                    f"it needs a background corpus for {dataset.name}: another of the model's "
                    "`datasets`. Add one."
                )
    return None


def left_out(study: Study) -> dict[str, str]:
    """The detectors that `all` passes over, each with the reason."""
    if all(detector.kind != "all" for detector in study.detectors):
        return {}
    listed = {detector.name for detector in study.detectors}
    reasons = {name: obstacle(study, Detector(name=name)) for name in EVERY}
    if not study.helpers.tagger and not find_spec(TAGGER):
        reasons["focus"] = "it needs a tagger. Run `make tagger`, or set `helpers.tagger`."
    return {name: why for name, why in reasons.items() if why and name not in listed}


def completed(study: Study) -> Study:
    """The study with `all` spelt out, and with its tasks' labels and metric."""
    tasks = {task_of(dataset) for dataset in study.datasets}
    listed = {detector.name: detector for detector in study.detectors}
    skipped = left_out(study)
    detectors: dict[str, Detector] = {}
    for detector in study.detectors:
        if detector.kind != "all":
            detectors[detector.name] = detector
        elif detector.model_dump(exclude_none=True) != {"name": "all"}:
            raise UserError(
                "detectors: `all` takes no options. List a detector again, with its own."
            )
        else:
            detectors |= {n: listed.get(n, Detector(name=n)) for n in EVERY if n not in skipped}
    if all(detector.limit for detector in detectors.values()):
        raise UserError("detectors: every one has a `limit`. Move it to the study's own `limit`.")
    labels = study.labels
    if "translation" in tasks and "labels" not in study.model_fields_set:
        labels = [Label(name="chrf", tasks=["translation"]), *labels]
    metric = study.metric or ("auroc" if tasks == {"qa"} else "prr")
    changes = {"detectors": list(detectors.values()), "labels": labels, "metric": metric}
    return study.model_copy(update=changes)


def swept(study: Study) -> tuple[str, str, str]:
    """The names of the model, the dataset and the label that the sweeps and the figures use."""
    sweeps = study.sweeps
    places = [
        (model, dataset)
        for model, dataset in study.places
        if sweeps.model in (None, model.name) and sweeps.dataset in (None, dataset.name)
    ]
    if not places:
        raise UserError(f"sweeps: {sweeps.model} does not answer {sweeps.dataset}. Change either.")
    model, dataset = places[0]
    labels = labels_of(study, dataset)
    for name in {sweeps.label, *sweeps.thresholds} - {None, *(label.name for label in labels)}:
        raise UserError(f"sweeps: the label {name} is not for {dataset.name}. Change either.")
    label = next((x for x in labels if x.kind == "semantic"), labels[0])
    return model.name, dataset.name, sweeps.label or label.name
