"""Count the bytes that the sampler's attention moves at an 8B model's shapes, and its waits.

It needs no GPU, and the machine does not matter. To count another checkout, put its src/ on
PYTHONPATH.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))

from traffic import CASES, Bytes, attention_bytes, waits_per_step

from secondguess.storage import store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, help="a CSV file")
    options = parser.parse_args()
    rows = [(name, *attention_bytes(case)) for name, case in CASES.items()]
    found = pd.DataFrame(rows, columns=["case", *Bytes._fields])
    ratios = found.eval("in_steps = steps / fused_steps")
    ratios = ratios.eval("in_all = (prompts + steps) / (fused_prompts + fused_steps)")
    print(ratios.round(2).to_string(index=False))
    waits = waits_per_step()
    print(f"Waits in a step: {np.median(waits):g} as a rule, and {max(waits)} at most")
    if options.out:
        store.write_frame(options.out, found)


if __name__ == "__main__":
    main()
