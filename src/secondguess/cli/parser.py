"""The commands and their options. Each imports what it needs, so that `--help` is instant."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from secondguess import UserError, __version__
from secondguess.tasks.registry import TASKS

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def _count(word: str) -> int:
    if not word.isdecimal() or not int(word):
        raise argparse.ArgumentTypeError(f"it should be a whole number above 0, not '{word}'")
    return int(word)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "secondguess",
        description="Which hallucination detector should you trust, for your model on your data?",
        epilog="Start with `secondguess init`, then `secondguess run study.yaml`.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str, usage: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, usage=usage)

    init = command("init", "Write a commented study and a sample file of questions.")
    init.add_argument("folder", nargs="?", default=".", type=Path, help="by default, this one")
    init.add_argument(
        "--paper", action="store_true", help="with a detector of your own, and a manuscript"
    )

    run = command(
        "run",
        "Run a study. Further options go to Snakemake, such as --dry-run or --profile slurm.",
        "%(prog)s [FILE] [--verbose] [SNAKEMAKE OPTIONS]",
    )
    run.add_argument("file", nargs="?", metavar="FILE", help="by default, study.yaml")
    run.add_argument("--verbose", action="store_true", help="show all that Snakemake and jobs say")

    doctor = command("doctor", "Check that a study can run, before its downloads and its jobs.")
    doctor.add_argument("file", nargs="?", default="study.yaml", type=Path, metavar="FILE")
    doctor.add_argument(
        "--profile", choices=["slurm"], help="check the cluster too, and submit one short job"
    )

    estimate = command("estimate", "Say how much time and disk a study will take, and run nothing.")
    estimate.add_argument("file", nargs="?", default="study.yaml", type=Path, metavar="FILE")
    estimate.add_argument("--gpu", action="store_true", help="as on a cluster")

    detectors = command("detectors", "List the detectors, and what each needs.")
    detectors.add_argument("name", nargs="?", help="explain this one")
    detectors.add_argument("--claims", action="store_true", help="those that score single claims")

    questions = command("questions", "Show how a file is read: one JSON object a line.")
    questions.add_argument("file", type=Path, help="of questions, or a study with such files")
    questions.add_argument(
        "--task",
        choices=TASKS,
        metavar="TASK",
        help="%(choices)s; by default, what its columns show",
    )
    questions.add_argument("--encoding", help="of a text file that is not UTF-8, such as cp1252")

    ask = command("ask", "Answer questions, with the samples and the scores.")
    ask.add_argument("questions", nargs="+", metavar="QUESTION")
    ask.add_argument("--model", help=f"a Hub id or folder (by default {DEFAULT_MODEL})")
    ask.add_argument("--endpoint", metavar="URL", help="of the server that runs --model")
    ask.add_argument("--detectors", metavar="A,B", help="by default msp,ppl-aic")
    ask.add_argument("--answer", help="score this answer, in place of the model's own")
    ask.add_argument("--context", help="the passage, if the study's prompt has one")
    ask.add_argument("--choices", nargs="+", metavar="OPTION", help="of a multiple-choice --study")
    ask.add_argument("--image", metavar="FILE", help="what the questions are about")
    ask.add_argument("--samples", type=int, metavar="N", help="how many to draw; 0 suits msp")
    ask.add_argument(
        "--thinking",
        action=argparse.BooleanOptionalAction,
        help="whether the model reasons first; by default, its template decides",
    )
    ask.add_argument(
        "--study",
        type=Path,
        metavar="FILE",
        help="use this finished study's model, best detector, calibration and threshold",
    )
    ask.add_argument("--dataset", help="which of the study's, if it has several")
    ask.add_argument(
        "--claims",
        action="store_true",
        help="give a long answer and highlight its doubtful claims; --detectors then score those",
    )
    ask.add_argument("--unit", choices=["sentence", "word"], help="of --claims")
    ask.add_argument("--extractor", metavar="MODEL", help="for --claims: it writes atomic claims")
    ask.add_argument("--json", action="store_true", help="print one JSON object a line")

    export = command("export", "Pack a finished study for a reviewer.")
    export.add_argument("file", nargs="?", default="study.yaml", type=Path, metavar="FILE")
    export.add_argument(
        "-o", "--out", type=Path, help="a new folder or a .zip file; by default, NAME-artifact"
    )
    export.add_argument(
        "--include",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="a further file or folder, such as one that your code reads; repeat it for more",
    )
    export.add_argument(
        "--with-text", action="store_true", help="include your files of questions, and the answers"
    )
    export.add_argument(
        "--with-secrets", action="store_true", help="keep servers' addresses, and any credentials"
    )

    rebuild = command("rebuild", "Make a finished study's tables again from its scores alone.")
    rebuild.add_argument("file", nargs="?", default="study.yaml", type=Path, metavar="FILE")
    rebuild.add_argument(
        "--check", action="store_true", help="change nothing, and fail if a table would change"
    )

    verify = command("verify", "Check a slice of a finished study against its model.")
    verify.add_argument("file", nargs="?", default="study.yaml", type=Path, metavar="FILE")
    verify.add_argument("--model", help="which of the study's; by default, the first")
    verify.add_argument("--dataset", help="which of the study's; by default, the first")
    verify.add_argument("--questions", type=_count, default=40, metavar="N", help="by default, 40")
    verify.add_argument("--batch-size", type=_count, metavar="N", help="questions decoded at once")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    words, parser = list(sys.argv[1:] if arguments is None else arguments), _parser()
    if words[:1] == ["run"] and words[1:] not in (["-h"], ["--help"]):
        options = argparse.Namespace(command="run", words=words[1:])  # they are Snakemake's
    else:
        options = parser.parse_args(words)
    if not options.command:
        parser.print_help()
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as JSON requires, whatever the locale
    try:
        import_module(f"secondguess.cli.{options.command}").main(options)
        sys.stdout.flush()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
