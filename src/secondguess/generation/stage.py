"""One shard of the generation stage."""

import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

from secondguess.generation.texts import from_file
from secondguess.jobspec import GenerationSpec
from secondguess.keys import digest
from secondguess.records import Generation, Origin, Question
from secondguess.shards import fill_shard, generation_basis
from secondguess.store import File

Found = tuple[list[Generation], Origin]


def sample_shard(
    path: File,
    questions: Sequence[Question],
    spec: GenerationSpec,
    revision: str,
    check: Callable[[], None] = lambda: None,
) -> None:
    """`check` runs before a local model is loaded."""

    def compute(new: list[int]) -> Found:
        asked = [questions[index] for index in new]
        if spec.model.kind == "file":
            found = [from_file(question, spec.sampling.samples) for question in asked]
            return found, Origin(revision, "", "", "", 0, 1)
        if spec.model.kind == "endpoint":
            return _request(Path(path), asked, spec, revision)
        check()
        return _sample(asked, spec, revision)

    fill_shard(path, [*map(generation_basis, questions)], revision, compute)


def _request(path: Path, questions: list[Question], spec: GenerationSpec, revision: str) -> Found:
    from secondguess.generation.endpoint import Requester
    from secondguess.progress import progress_bar

    assert spec.model.endpoint
    requester, started = Requester(spec, spec.model.endpoint), time.perf_counter()
    found: dict[int, Generation] = {}

    def so_far(indices: Sequence[int]) -> Found:
        seconds = (time.perf_counter() - started) / len(found)
        origin = Origin(revision, "", "", f"openai {version('openai')}", seconds, 1)
        return [found[index] for index in indices], origin

    try:
        with progress_bar(f"Requesting {len(questions)} questions", len(questions)) as bar:
            for index, generation in requester.generate(questions):
                found[index] = generation
                bar.update()
    except BaseException:  # an interrupt too: these were paid for, and the next run finds them
        if done := [*found]:
            bases = [generation_basis(questions[index]) for index in done]
            rescued = path.with_name(f"rescued-{digest(bases)}.parquet")
            fill_shard(rescued, bases, revision, lambda new: so_far([done[i] for i in new]))
        raise
    return so_far(range(len(questions)))


def _sample(questions: list[Question], spec: GenerationSpec, revision: str) -> Found:
    # Imported here: a shard whose rows are all finished needs no torch.
    from transformers import AutoModelForCausalLM

    from secondguess.generation.sampler import generate_by
    from secondguess.models.loading import Stopwatch, load_model, load_tokenizer
    from secondguess.progress import progress_bar

    model = load_model(AutoModelForCausalLM, spec.model, revision)
    tokenizer = load_tokenizer(spec.model, revision)
    stopwatch = Stopwatch(model, revision)
    with progress_bar(f"Sampling {len(questions)} questions", len(questions)) as bar:

        def progress(done: float) -> None:
            bar.update(min(done, len(questions) - bar.n))  # a batch out of memory counts twice

        found = generate_by(spec, model, tokenizer, questions, progress)
    return found, stopwatch.origin(len(found), len(found))
