"""Fill in the defaults that depend on a study's tasks and on the registry."""

from dataclasses import replace

from secondguess.config import Dataset, Detector, Label, Prompt, Sampling, Study, Sweeps
from secondguess.data.builtin import BENCHMARKS, Benchmark
from secondguess.detectors.catalog import find
from secondguess.errors import UserError
from secondguess.planning import serving
from secondguess.planning.claim_serving import checked_claims
from secondguess.wording import FREE, LONG_ANSWER_TOKENS, OF_TASK, Task, Wording


def task_of(dataset: Dataset) -> Task:
    benchmark = BENCHMARKS.get(dataset.kind)
    return dataset.task or (benchmark.wording.task if benchmark else "qa")


def _benchmark(dataset: Dataset) -> Benchmark | None:
    """A built-in dataset's own wording and length limit go with its own task."""
    benchmark = BENCHMARKS.get(dataset.kind)
    return benchmark if benchmark and benchmark.wording.task == task_of(dataset) else None


def prompt_of(study: Study, dataset: Dataset) -> tuple[Prompt, Wording]:
    """Of the prompt, only `examples` is left: the wording holds the rest."""
    usual, benchmark = study.prompt, _benchmark(dataset)
    wording = benchmark.wording if benchmark else OF_TASK[task_of(dataset)]
    if dataset.has_claims:  # the study's prompt is for answers that are yet to be written
        usual, wording = Prompt(), FREE
    prompt = dataset.prompt.over(usual) if dataset.prompt else usual
    examples = min(prompt.examples, len(wording.examples))
    if prompt.template:  # our instruction and examples might contradict it
        wording = replace(wording, instruction="", template=prompt.template, cue="")
        examples *= "examples" in prompt.model_fields_set
    if prompt.instruction is not None:
        wording = replace(wording, instruction=prompt.instruction.strip())
    return Prompt(examples=examples), wording


def sampling_of(study: Study, dataset: Dataset) -> Sampling:
    sampling = dataset.sampling.over(study.sampling) if dataset.sampling else study.sampling
    is_short = task_of(dataset) == "qa" and not dataset.has_claims
    if is_short or "max_new_tokens" in sampling.model_fields_set:
        return sampling
    benchmark = _benchmark(dataset)
    limit = benchmark.max_new_tokens if benchmark else LONG_ANSWER_TOKENS
    return sampling.model_copy(update={"max_new_tokens": limit})


def labels_of(study: Study, dataset: Dataset) -> list[Label]:
    """None, if it has neither references nor given labels."""
    if dataset.has_claims:
        return []
    task, referenced = task_of(dataset), dataset.columns.references != []
    judged = all(model.correct or model.wrong for model in study.models_of(dataset))
    labels = [
        label
        for label in study.labels
        if label.suits(task) and (judged if label.kind == "given" else referenced)
    ]
    if referenced and not labels:
        raise UserError(
            f"labels: none of them is for the task of {dataset.name}, {task}. Add `rouge` or "
            "`chrf`, or list that task in a label's `tasks`."
        )
    return labels


def _labels(study: Study) -> list[Label]:
    judged = [model for model in study.models if model.correct or model.wrong]
    listed = any(label.kind == "given" for label in study.labels)
    by_default = "labels" not in study.model_fields_set
    if listed and not judged:
        raise UserError(
            "labels: `given` reads a column. Name it in a model's `correct` or `wrong`."
        )
    for dataset in study.datasets if listed or by_default else []:
        models = study.models_of(dataset)
        if 0 < len(others := [m for m in models if m not in judged]) < len(models):
            raise UserError(
                f"labels: `given` needs `correct` or `wrong` for every model of {dataset.name}, "
                f"and {others[0].name} has neither. Add it, or list `labels` without `given`."
            )
    if not by_default:
        return study.labels
    translates = any(task_of(dataset) == "translation" for dataset in study.datasets)
    chrf = Label(name="chrf", tasks=["translation"])
    return [*[Label(name="given")] * bool(judged), *[chrf] * translates, *study.labels]


def completed(study: Study) -> Study:
    """The study with its detectors spelt out and checked, and with its labels and metric."""
    detectors = serving.chosen_detectors(study) if study.places else [Detector(name="msp")]
    for detector in detectors:
        serving.check(study, detector)
    if any(find(d.kind, d.path).method.learner for d in detectors) and len(study.places) > 1:
        detectors = serving.with_msp(detectors)
    for model, dataset in study.places:
        if model.kind != "local" and sampling_of(study, dataset).adaptive:
            raise UserError(
                f"sampling: `adaptive` needs a local model, and {model.name} is none. Remove it, "
                "and lower `samples` to save tokens."
            )
    tasks = {task_of(dataset) for dataset in study.datasets}
    metric = study.metric or ("auroc" if tasks == {"qa"} else "prr")
    changes = {"detectors": detectors, "labels": _labels(study), "metric": metric}
    return study.model_copy(update=changes | {"claims": checked_claims(study)})


def swept(study: Study) -> tuple[str, str, str]:
    """The names of the model, the dataset and the label that the sweeps and the figures use.

    The label is empty if that dataset has none.
    """
    sweeps = study.sweeps
    if not study.places and sweeps == Sweeps():
        return "", "", ""
    places = [
        (model, dataset)
        for model, dataset in study.places
        if sweeps.model in (None, model.name) and sweeps.dataset in (None, dataset.name)
    ]
    if not places:
        raise UserError(f"sweeps: {sweeps.model} does not answer {sweeps.dataset}. Change either.")
    model, dataset = min(places, key=lambda place: not labels_of(study, place[1]))
    labels = labels_of(study, dataset)
    if not labels and sweeps != Sweeps():
        raise UserError(f"sweeps: {dataset.name} has no references. Choose another `dataset`.")
    axes = sweeps.samples or sweeps.layers or sweeps.temperature or sweeps.top_k
    if axes and (model.kind != "local" or model.answers):
        raise UserError(
            f"sweeps: they need a local model's own answers, and {model.name} is none. Choose "
            "another `model`, or keep only `thresholds`."
        )
    for name in {sweeps.label, *sweeps.thresholds} - {None, *(label.name for label in labels)}:
        raise UserError(f"sweeps: the label {name} is not for {dataset.name}. Change either.")
    names = [x.name for x in labels if x.kind in {"given", "semantic"}] + [x.name for x in labels]
    return model.name, dataset.name, sweeps.label or next(iter(names), "")
