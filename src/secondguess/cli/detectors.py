"""List the registry."""

import textwrap
from argparse import Namespace

from secondguess.detectors.catalog import find
from secondguess.detectors.registry import METHODS

_FOOTER = """
Any of them takes the suffix -aic (coupled with AIC, so it needs samples) or -line (without the
trend of the answer's length). An endpoint serves all that need no local model.
`secondguess detectors NAME` explains one."""


def main(options: Namespace) -> None:
    if options.name:
        method = find(options.name.lower()).method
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
    width = max(map(len, METHODS))
    print(f"{'Name':{width}}  Needs")
    for name, method in METHODS.items():
        print(f"{name:{width}}  {', '.join(method.needs)}")
    print(_FOOTER)
