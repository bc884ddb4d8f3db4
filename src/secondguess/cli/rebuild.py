"""Rebuild a finished study's tables from its scores."""

from argparse import Namespace
from pathlib import Path

from secondguess.artifact.finished import open_finished
from secondguess.artifact.rebuilding import (
    differing,
    is_table,
    listed,
    outputs_in,
    rebuild,
    rebuilt_copy,
)
from secondguess.errors import UserError


def main(options: Namespace) -> None:
    finished = open_finished(options.file)
    name = finished.study.name
    before = outputs_in(Path(), name)
    rebuilt = rebuilt_copy(finished) if options.check else rebuild(Path(), options.file, name)
    changed = differing(rebuilt, before)
    if options.check and (tables := [*filter(is_table, changed)]):
        raise UserError(
            f"The scores of {name} do not give these tables:{listed(tables)}\nTo see how they "
            "differ, keep a copy and run this without --check, which replaces them."
        )
    print(f"Rebuilt {len(rebuilt)} files of {name} from its scores and labels.", end=" ")
    if not changed:
        print("All are the same, byte for byte.")
    elif options.check:
        print(
            "All tables are the same, byte for byte. These unrounded numbers and pictures differ, "
            f"as they may on another processor:{listed(changed)}"
        )
    else:
        print(f"These are new or have changed:{listed(changed)}")
    print(rebuilt[finished.figures / "layout.txt"].decode(), end="")
    if finished.is_restyled:
        print("report.html and provenance.json keep the earlier settings until the study is run.")
