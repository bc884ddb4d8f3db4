"""Pack a finished study for a reviewer."""

from argparse import Namespace
from pathlib import Path

from secondguess.artifact.export import Extras, export, lacking
from secondguess.artifact.finished import open_finished
from secondguess.artifact.rebuilding import listed
from secondguess.study.provenance import without_paths


def main(options: Namespace) -> None:
    finished = open_finished(options.file)
    out = options.out or Path(f"{finished.study.name}-artifact")
    extras = Extras(options.with_text, options.with_secrets, options.include)
    telling = export(finished, out, extras)
    texts = "with" if extras.text else "without"
    print(f"Wrote {out}, {texts} the questions and the answers. Its tables rebuild byte for byte.")
    if needs := [*lacking(finished, extras)]:
        print("To check it against the model, a reviewer also needs:", *needs, sep="\n  ")
    if telling:
        print(
            f"These files name a folder of this machine, which may give you away:{listed(telling)}"
        )
    for name in (m.name for m in finished.study.models if without_paths(m.name) != m.name):
        print(
            f"The results name a model by its path, {name}. To hide that, write `{{name: NAME, "
            "path: ...}` and run the study again, which samples nothing anew."
        )
