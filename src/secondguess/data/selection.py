"""Choose which questions of a dataset a study takes, and in which order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from secondguess.config import Dataset
from secondguess.config.specs import HubSpec, Layout, SelectionSpec, SlicingSpec
from secondguess.data import builtin
from secondguess.data.claim_sets import SETS
from secondguess.data.files import read_questions
from secondguess.data.formats import read_text
from secondguess.data.ragtruth import RAGTRUTH
from secondguess.errors import UserError, unknown
from secondguess.records import Question
from secondguess.storage import store
from secondguess.storage.images import Images
from secondguess.storage.keys import digest
from secondguess.tasks.registry import TASKS

_PLAIN = Layout()


def resolve(dataset: Dataset, data_dir: str | None, layout: Layout = _PLAIN) -> SelectionSpec:
    name, hub = dataset.kind, None
    if dataset.hub:
        keys = dataset.model_dump(include={"subset", "split", "revision"})
        hub = HubSpec(repository=dataset.hub, **keys)
    elif name not in builtin.BUILT_IN and (dataset.source or not dataset.path):
        raise UserError(
            f"datasets: {unknown('dataset', name, builtin.BUILT_IN)} For your own file, write "
            "`{name: mine, path: FILE}`, and for another dataset on the Hub `{hub: OWNER/NAME}`."
        )
    path = Path(dataset.path).expanduser() if dataset.path else None
    if path is None and name == "demo":
        path = builtin.DEMO_FILE
    elif path is None and data_dir and not hub:
        folder = Path(data_dir).expanduser()
        if not folder.is_dir():
            raise UserError(
                f"There is no folder {folder}. Correct `data_dir` or SECONDGUESS_DATA_DIR."
            )
        path = builtin.local_copy(SETS[name].file if name in SETS else name, folder)
    if name in SETS:
        layout = Layout(claim_set=name)
    elif name in RAGTRUTH:
        layout = RAGTRUTH[name].layout(layout)
    if benchmark := builtin.BENCHMARKS.get(name):
        if not path:
            _check_benchmark(name, layout)
        # A local copy's questions get the ids that they have on the Hub.
        layout = layout.model_copy(update={"id_prefix": benchmark.id_prefix})
        if TASKS[benchmark.wording.task].has_choices:  # Its keys mean nothing without the options.
            layout = layout.model_copy(update={"task": benchmark.wording.task})
    return SelectionSpec(
        builtin=name if name in builtin.BUILT_IN else None,
        path=str(path) if path else None,
        ids=_read_ids(Path(dataset.ids).expanduser()) if dataset.ids else None,
        offset=dataset.offset,
        layout=layout,
        hub=hub,
    )


def _check_benchmark(name: str, layout: Layout) -> None:
    if layout.context and not builtin.BENCHMARKS[name].context:
        raise UserError(
            f"datasets: {name} has no passages. Take `{{context}}` out of its prompt's template."
        )
    if layout.answers or layout.separator or layout.scores or layout.columns != _PLAIN.columns:
        raise UserError(
            f"datasets: {name} is built in, so `columns`, `separator`, a detector's `column` and a "
            "model's `answers` do not apply. Give a file with `path`, or leave it out of that "
            "model's `datasets`."
        )


def _read_ids(path: Path) -> list[str]:
    lines = (line.strip() for line in read_text(path).splitlines())
    ids = [line for line in lines if line and not line.startswith("#")]
    for repeated, count in Counter(ids).most_common(1):
        if count > 1:
            raise UserError(f"{path} lists the id '{repeated}' {count} times. Keep one.")
    return ids


def select(spec: SelectionSpec, questions: Sequence[Question]) -> list[Question]:
    source = spec.hub.repository if spec.hub else spec.path or spec.builtin
    if spec.ids is not None:
        by_id = {question.id: question for question in questions}
        missing = [wanted for wanted in spec.ids if wanted not in by_id]
        if missing:
            raise UserError(
                f"{source} lacks {len(missing)} of the questions in `ids`, such "
                f"as '{missing[0]}'. Its ids look like '{questions[0].id}'. Correct the list, or "
                "use a complete copy."
            )
        questions = [by_id[wanted] for wanted in spec.ids]
    if len(questions) <= spec.offset:
        raise UserError(f"{source} has no questions left. Check `offset` and `ids`.")
    return list(questions[spec.offset :])


def local_questions(spec: SelectionSpec, images: Images | None = None) -> list[Question]:
    return select(spec, read_questions(Path(str(spec.path)), spec.layout, images))


def content_of(questions: Iterable[Question], layout: Layout) -> list[object]:
    """Return all that a study reads of its questions. The key of their shards is made of it."""
    rows: list[object] = []
    for question in questions:
        row: list[object] = [question.id, question.text, question.references]
        if layout.context:
            row.append(question.context)
        if layout.claim_set:
            row += [question.answer, [[c.text, c.spans, c.wrong] for c in question.claims]]
            row += [question.samples] if question.samples else []
        elif layout.answers:
            row += [question.answer, question.samples, question.quality]
        if question.image:
            row.append({"image": question.image})
        if question.choices:
            row.append({"choices": question.choices})
        spans = [] if layout.claim_set else question.claims
        for records in (question.history, question.logprobs, question.scores, spans):
            if records:
                row.append([*map(vars, records)])
        if layout.row:
            row.append({"row": question.row})
        rows.append(row)
    return rows


def questions_of(
    spec: SelectionSpec, downloaded: store.File, images: Images | None = None
) -> list[Question]:
    """Return the planned questions. `downloaded` is read unless they are local."""
    if not spec.path:
        return select(spec, [*store.read_records(Question, [downloaded])])
    questions = local_questions(spec, images)
    if spec.content and spec.content != digest(content_of(questions, spec.layout)):
        raise UserError(
            f"{spec.path} has changed since this run began. Run the same command again, and the "
            "new content is used. Finished work is kept."
        )
    return questions


def write_slices(spec: SlicingSpec) -> None:
    """Read the questions once, and write the shards that are missing, after their images."""
    images = Images()
    questions = questions_of(spec.selection, spec.downloaded, images)
    images.write_index()
    for path, (start, stop) in spec.shards.items():
        for question in questions[start:stop]:
            if question.image in images.originals:  # A download has copied its own.
                images.copy(question.image)
        if not Path(path).exists():
            store.write_records(path, questions[start:stop])


def hub_count(spec: SelectionSpec) -> int:
    """Count a selection's questions, and check that its ids exist, without the network."""
    if spec.layout.claim_set:
        known = builtin.WITH_ANSWERS[spec.layout.claim_set]
        count = known.rows if spec.ids is None else len(spec.ids)
        return max(count - spec.offset, 0)
    benchmark = builtin.BENCHMARKS[str(spec.builtin)]
    if spec.ids is None:
        return max(benchmark.rows - spec.offset, 0)
    if benchmark.has_ids:  # they are checked after the download
        return max(len(spec.ids) - spec.offset, 0)
    rows = [Question(f"{benchmark.id_prefix}{row}", "", []) for row in range(benchmark.rows)]
    return len(select(spec, rows))
