"""A passage is read only if the prompt has a place for it. None is dropped without a word."""

import logging
from collections.abc import Mapping, Sequence

from secondguess.config import Dataset, Detector, Study
from secondguess.config.resolved import Slice
from secondguess.config.specs import SelectionSpec
from secondguess.data.builtin import BENCHMARKS
from secondguess.data.selection import local_questions
from secondguess.detectors.catalog import find
from secondguess.errors import UserError
from secondguess.labels.plugins import find_label

log = logging.getLogger(__name__)


def _has_passages(dataset: Dataset, spec: SelectionSpec) -> bool:
    """The columns of any other dataset on the Hub are not known before the download."""
    if dataset.columns.context:
        return True
    if not spec.path:
        return dataset.kind in BENCHMARKS and bool(BENCHMARKS[dataset.kind].context)
    layout = spec.layout.model_copy(update={"context": True})
    try:
        questions = local_questions(spec.model_copy(update={"layout": layout}))
    except UserError:  # It has been read without passages, so it is these that it lacks.
        return False
    return any(question.context for question in questions)


def _remedy(study: Study, dataset: Dataset) -> str:
    has_template = study.prompt.template or (dataset.prompt and dataset.prompt.template)
    if has_template or dataset.kind in BENCHMARKS:
        return "Give it a prompt whose `template` has `{context}`."
    return "Name their column in the dataset's `columns: {context: NAME}`."


def check_passages(
    study: Study, detectors: Sequence[Detector], slices: Mapping[tuple[str, str], Slice]
) -> None:
    """Refuse a plugin that would get an empty `context` where the dataset has passages."""
    own = [("detectors", d.name, find(d.kind, d.path).method.plugin) for d in detectors if d.path]
    own += [("labels", x.name, find_label(x.kind, x.path)) for x in study.labels if x.path]
    readers = [(key, name) for key, name, plugin in own if plugin and plugin.reads("context")]
    specs = {dataset: found.selection for (_, dataset), found in slices.items()}
    for dataset in study.datasets:
        spec = specs.get(dataset.name)
        if not spec or spec.layout.context or dataset.has_claims:
            continue
        name, remedy = dataset.name, _remedy(study, dataset)
        if readers and _has_passages(dataset, spec):
            raise UserError(
                f"{': '.join(readers[0])} reads `context`, and the passages of {name} are not "
                f"read, since its prompt has no place for them. {remedy}"
            )
        if readers:
            log.warning(
                "%s reads `context`, which is empty for %s. Does that dataset have passages? %s",
                *(readers[0][1], name, remedy),
            )
        elif dataset.columns.context:
            log.warning("%s names a column of passages, which nothing reads. %s", name, remedy)
