"""Find any prompt of a study that is too long for its model, before a job loads weights.

The first sampling job does so. A rule of its own would be a new input of finished shards, and
Snakemake would sample those again.
"""

from collections.abc import Sequence
from pathlib import Path

from secondguess.config.specs import PromptCheck
from secondguess.data.selection import questions_of
from secondguess.errors import UserError
from secondguess.records import Question
from secondguess.storage import store


def check_prompts(checks: Sequence[PromptCheck]) -> None:
    """What is still downloading is left to the next job."""
    from secondguess.backends.transformers.prompts import Prompter, Style
    from secondguess.backends.transformers.sampler import check_context
    from secondguess.models.loading import load_config, load_tokenizer

    read: dict[str, list[Question]] = {}
    loaded = {}
    for check in (check for check in checks if not Path(check.passed).exists()):
        spec, selection, name = check.generation, check.selection, check.selection.model_dump_json()
        if not Path(check.record).exists() or not (
            selection.path or Path(check.downloaded).exists()
        ):
            continue
        if name not in read:
            read[name] = questions_of(selection, check.downloaded)
        if check.record not in loaded:
            model = spec.model, store.read_json(check.record)["revision"]
            loaded[check.record] = load_config(*model), load_tokenizer(*model)
        config, tokenizer = loaded[check.record]
        style = Style.of(spec.model, config, lambda: None)
        prompter = Prompter(tokenizer, spec.prompt.examples, spec.wording, style=style)
        limits = spec.sampling.samples, spec.sampling.max_new_tokens + spec.model.thinking_budget
        try:
            check_context(config, prompter, read[name][: check.count], *limits)
        except UserError as error:
            raise UserError(f"{spec.model.source} on {check.dataset}: {error}") from None
        store.write_text(check.passed, "")
