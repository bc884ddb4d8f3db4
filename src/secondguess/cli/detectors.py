"""List the registry."""

import textwrap
from argparse import Namespace

from secondguess.detectors.catalog import find
from secondguess.detectors.registry import CLAIM_METHODS, METHODS, TRAINED

_FOOTER = """
Any that needs no labels takes the suffix -aic (coupled with AIC, so it needs samples) or -line
(without the trend of the answer's length). An endpoint serves all that need no local model.
`secondguess detectors NAME` explains one, and --claims lists those for single claims.
"""


def main(options: Namespace) -> None:
    if options.name:
        method = find(options.name.lower(), level="claim" if options.claims else "answer").method
        facts = {
            "Needs": method.needs,
            "Options": [f"{name} (default {p.default})" for name, p in method.options.items()],
            "Source": [method.source],
            "Deviations": [*filter(None, [method.deviation])],
        }
        lines = [f"{name}: {', '.join(values)}" for name, values in facts.items() if values]
        print(
            *(textwrap.fill(line, 96) for line in [method.title, method.formula, *lines]), sep="\n"
        )
        return
    methods = CLAIM_METHODS if options.claims else METHODS | TRAINED
    width = max(map(len, methods))
    print(f"{'Name':{width}}  Needs")
    for name, method in methods.items():
        print(f"{name:{width}}  {', '.join(method.needs)}")
    if not options.claims:
        print(_FOOTER, end="")
