"""Fill shards with a back end's answers."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from secondguess.backends.losses import Losses, LostAnswersError
from secondguess.backends.registry import BACKENDS
from secondguess.config.specs import GenerationSpec
from secondguess.models.toolkit import Toolkit
from secondguess.records import Generation, Origin, Question
from secondguess.storage.journal import Journal
from secondguess.storage.keys import digest
from secondguess.storage.shards import ShardFolder, content_basis, generation_basis
from secondguess.storage.store import File

Found = tuple[list[Generation], Origin]


def _journal_of(path: File) -> Journal:
    return Journal(Path(path).parents[1] / "pending")


def sample_shards(
    shards: Iterable[tuple[File, Sequence[Question]]],
    spec: GenerationSpec,
    revision: str,
    check: Callable[[], None] = lambda: None,
) -> None:
    """Write each path with the answers to its questions. `check` runs before a model is loaded."""
    backend, toolkit = BACKENDS[spec.model.backend], Toolkit(spec.model, revision)
    folder: ShardFolder | None = None

    def compute(
        folder: ShardFolder, path: Path, questions: Sequence[Question], new: list[int]
    ) -> Found:
        from secondguess.runtime.progress import progress_bar

        if backend.is_local:
            check()
            _ = toolkit.model, toolkit.tokenizer  # Loading is not timed.
        asked, started = [questions[index] for index in new], time.perf_counter()
        found: dict[int, Generation] = {}
        source, losses = backend(spec, toolkit), Losses(spec, folder.has_answer)
        source.journal = journal = _journal_of(path)

        def finished(indices: Sequence[int]) -> Found:
            origin = toolkit.origin(started, len(found))
            if packages := ", ".join(f"{name} {version(name)}" for name in backend.packages):
                origin = replace(origin, packages=packages)
            return [found[index] for index in indices], origin

        try:
            with progress_bar(f"Answering {len(asked)} questions", len(asked), delay=1) as bar:
                # A batch that ran out of memory counts twice.
                answers = source.generate(
                    asked, lambda done: bar.update(min(done, len(asked) - bar.n))
                )
                for index, generation in answers:
                    found[index] = generation
                    losses.add(index, asked[index], generation)
            losses.finish()
        except BaseException as error:  # Even after an interrupt, keep what was paid for.
            if isinstance(error, LostAnswersError):  # The remedy may lie with the server.
                journal.forget(content_basis(asked[index]) for index in losses.held)
            if done := [index for index in found if index not in losses.held]:
                bases = [generation_basis(asked[index]) for index in done]
                rescued = path.with_name(f"rescued-{digest(bases)}.parquet")
                folder.fill(rescued, bases, revision, lambda new: finished([done[i] for i in new]))
            raise
        return finished(range(len(asked)))

    for path, questions in shards:
        folder = folder or ShardFolder(Path(path).parents[1], by_content=backend.is_server)
        bases = [*map(generation_basis, questions)]
        answer = partial(compute, folder, Path(path), questions)
        folder.fill(path, bases, revision, answer, questions)
        _journal_of(path).forget(map(content_basis, questions))
