"""One shard of the generation stage."""

from collections.abc import Sequence

from tqdm import tqdm

from secondguess.jobspec import GenerationSpec
from secondguess.keys import digest
from secondguess.records import Generation, Origin, Question
from secondguess.shards import fill_shard
from secondguess.store import File


def sample_shard(
    path: File, questions: Sequence[Question], spec: GenerationSpec, revision: str
) -> None:
    bases = [digest(q.id, q.text, *filter(None, [q.context])) for q in questions]
    fill_shard(
        path, bases, revision, lambda new: _sample([questions[i] for i in new], spec, revision)
    )


def _sample(
    questions: list[Question], spec: GenerationSpec, revision: str
) -> tuple[list[Generation], Origin]:
    # Imported here: a shard whose rows are all finished needs no torch.
    from transformers import AutoModelForCausalLM

    from secondguess.generation.logits import Decoding
    from secondguess.generation.sampler import generate
    from secondguess.models.loading import Stopwatch, load_model, load_tokenizer

    model = load_model(AutoModelForCausalLM, spec.model, revision)
    tokenizer = load_tokenizer(spec.model, revision)
    stopwatch = Stopwatch(model, revision)
    title = f"Sampling {len(questions)} questions"
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=len(questions), desc=title, bar_format=layout, mininterval=5) as bar:
        found = dict(
            generate(
                model,
                tokenizer,
                questions,
                Decoding(**spec.sampling.model_dump(), seed=spec.seed),
                examples=spec.prompt.examples,
                wording=spec.wording,
                batch_size=spec.model.batch_size,
                # A batch that ran out of memory is counted twice.
                progress=lambda done: bar.update(min(done, len(questions) - bar.n)),
            )
        )
    return [found[i] for i in range(len(questions))], stopwatch.origin(len(found), len(found))
