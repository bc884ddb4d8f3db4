import numpy as np

from secondguess.detectors import detector
from secondguess.signals import signal


@signal
def agreement(answers, ask, teacher_force):
    """Give, by layer, the cosine between the mean states of an answer and of a second try."""
    replies = ask([answer.follow_up("Are you sure? Answer again.") for answer in answers])
    cosines = []
    for first, second in zip(teacher_force(answers), teacher_force(replies), strict=True):
        if not len(second.hidden_states):  # The model said nothing, so there is no score.
            cosines.append(None)
            continue
        a, b = first.hidden_states.mean(0), second.hidden_states.mean(0)  # (layers + 1, d)
        cosines.append((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1))
    return cosines


@detector(title="Second try")
def second_try(agreement, logprobs, layer=16):
    """The answer's surprisal, raised where a second try differs."""
    return -logprobs.sum() * (2 - agreement[layer])
