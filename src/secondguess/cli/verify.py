"""Check a slice of a finished study against its model."""

from argparse import Namespace

from secondguess.artifact.finished import open_finished
from secondguess.artifact.verification import stands_alone, verify
from secondguess.errors import UserError, unknown


def main(options: Namespace) -> None:
    finished = open_finished(options.file)
    pairs = finished.study.answer_pairs
    if not pairs:
        raise UserError("This study scores only claims, and `verify` compares whole answers.")
    for index, (kind, name) in enumerate([("model", options.model), ("dataset", options.dataset)]):
        names = dict.fromkeys(pair[index].name for pair in pairs)
        if name and name not in names:
            raise UserError(unknown(kind, name, names))
        pairs = [pair for pair in pairs if name in (None, pair[index].name)]
    model, dataset = pairs[0]
    checks, count = verify(finished, model, dataset, options.questions, options.batch_size)
    print(checks.to_string(index=False, float_format="{:.3f}".format))
    if others := [d.name for d in finished.study.detectors if not stands_alone(d)]:
        print(f"Not checked, since they learn from other questions: {', '.join(others)}.")
    answers = f"{count} fresh answers of {model.name} to {dataset.name}"
    if not checks["passed"].all():
        raise UserError(f"{answers} DO NOT agree with {finished.results}.")
    print(f"{answers} agree with {finished.results}.")
