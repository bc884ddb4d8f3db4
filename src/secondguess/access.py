"""How much of a model is open to the detectors. Each level includes those below it."""

TEXT, LOGPROBS, TOP_LOGPROBS, WEIGHTS = range(4)  # stored in generations, so never renumber

NAMES = {
    TEXT: "the answers' text",
    LOGPROBS: "log-probabilities",
    TOP_LOGPROBS: "the likeliest tokens' log-probabilities",
    WEIGHTS: "a local model",
}
