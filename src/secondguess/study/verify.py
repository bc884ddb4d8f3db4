"""`python -m secondguess.study.verify` is another name for `secondguess verify`."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv.insert(1, "verify")
    runpy.run_module("secondguess", run_name="__main__")
