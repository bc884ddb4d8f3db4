"""Ask a model about its own answers.

Stored signals depend on every word here: after a change, raise those signals' `version`.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.prompts import Prompter
from secondguess.backends.transformers.sampler import sampler_for
from secondguess.errors import UserError
from secondguess.records import Generation, Statement, Verdict, Verdicts
from secondguess.signals.passes.teacher_forcing import TeacherForcer, check_context
from secondguess.tasks.qa import FREE

# The user's next turn, and the words that start the model's reply, which keep it to the point.
_VERDICT = ("Is your answer true or false? Reply with one word.", "Verdict:")
_STATEMENT = (
    "What is the probability that your answer is correct? Give only a number between 0 and 1.",
    "Probability:",
)
_STATEMENT_TOKENS = 10
_ABOUT_CLAIM = (
    "{question}\n\nA reply claims: {claim}\n\nIs that claim true or false? Reply with one word."
)


def _spellings(tokenizer: Any, word: str) -> set[int]:
    """Return the single tokens that spell a word, with and without a capital or a space."""
    forms = [space + form for space in ("", " ") for form in (word, word.capitalize())]
    encoded = tokenizer(forms, add_special_tokens=False)["input_ids"]
    found = {ids[0] for ids in encoded if len(ids) == 1} - {tokenizer.unk_token_id}
    if not found:
        raise UserError(
            f"The model has no single token for '{word}', so it cannot be asked for a verdict. "
            "Leave out `p-true`, or give the `judge` label another model."
        )
    return found


def log_odds(
    model: Any, tokenizer: Any, prompts: Sequence[list[int]], yes: str, no: str
) -> list[float]:
    """Return the log-odds of one word against another, as each prompt's next token."""
    agree, refuse = (sorted(_spellings(tokenizer, word)) for word in (yes, no))
    forcer = TeacherForcer(model, prompts)
    deque(forcer.read_prefix(), maxlen=0)

    def run(batch: Sequence[int]) -> list[float]:
        logits = deque(forcer.read(batch), maxlen=1)[0].logits.float()
        return (logits[:, agree].logsumexp(1) - logits[:, refuse].logsumexp(1)).tolist()

    return forcer.each(run)


def _follow_ups(
    model: Any, prompter: Prompter, generations: Sequence[Generation], turn: str, reply: str
) -> list[list[int]]:
    prompts = [
        prompter.encode(g.question, g.context, later=[g.greedy.text, turn], reply=reply)
        for g in generations
    ]
    lengths = [len(prompt) + _STATEMENT_TOKENS for prompt in prompts]
    check_context(model, [generation.id for generation in generations], lengths)
    return prompts


def verdicts(model: Any, prompter: Prompter, generations: Sequence[Generation]) -> list[Verdict]:
    prompts = _follow_ups(model, prompter, generations, *_VERDICT)
    return [*map(Verdict, log_odds(model, prompter.tokenizer, prompts, "true", "false"))]


def claim_verdicts(model: Any, tokenizer: Any, generations: Sequence[Generation]) -> list[Verdicts]:
    groups = [
        [
            _ABOUT_CLAIM.format(question=f"{g.context}\n{g.question}".strip(), claim=c.statement)
            for c in g.claims
        ]
        for g in generations
    ]
    asked = {text: g.id for g, group in zip(generations, groups, strict=True) for text in group}
    prompter = Prompter(tokenizer, 0, FREE)
    prompts = [prompter.encode(text, reply=_VERDICT[1]) for text in asked]
    check_context(model, [*asked.values()], [*map(len, prompts)])
    odds = dict(zip(asked, log_odds(model, tokenizer, prompts, "true", "false"), strict=True))
    return [Verdicts(np.array([odds[text] for text in group])) for group in groups]


def statements(
    model: Any, prompter: Prompter, generations: Sequence[Generation], batch_size: int | None = None
) -> list[Statement]:
    prompts = _follow_ups(model, prompter, generations, *_STATEMENT)
    greedy = Decoding(
        samples=0,
        temperature=1,
        top_k=1,
        top_p=1,
        repetition_penalty=1,
        max_new_tokens=_STATEMENT_TOKENS,
        seed=0,
    )
    sampler = sampler_for(model, prompter, greedy, batch_size)
    trees = sampler.grow(prompts, [generation.id for generation in generations])
    replies = [tree.leaves[0].tokens for tree in sorted(trees, key=lambda tree: tree.index)]
    decode = prompter.tokenizer.decode
    return [Statement(decode(reply, skip_special_tokens=True).strip()) for reply in replies]
