import gc
import os
import re
import sys
import uuid
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

# A checkout needs no installation. Scripts inherit this path, after their environment's own.
sys.path.insert(0, str(Path(workflow.basedir, "src")))

from secondguess.pipeline.studyfile import check_study_file, read_study
from secondguess.errors import UserError
from secondguess.pipeline.metadata import metadata_of
from secondguess.pipeline.planner import plan_study
from secondguess.pipeline.work import WORK
from secondguess.terminal import watch

# A large study's questions and jobs are lasting objects, which the collector would keep scanning.
gc.set_threshold(200_000)


@contextmanager
def stopping_on_error():
    """Snakemake would wrap any exception, SystemExit too, in a traceback."""
    try:
        yield
    except UserError as error:
        watch.say(f"Error: {error}")
        os._exit(1)


with stopping_on_error():
    for file in workflow.configfiles:
        check_study_file(Path(file))
    plan = plan_study(config)

study = plan.study
metadata = metadata_of(study)

RESULTS = f"results/{study.name}"
FIGURES = f"paper_figures/{study.name}"
LOGS = f"{WORK}/logs"
BENCHMARKS = f"{WORK}/benchmarks"
PUBLISHED = f"{workflow.basedir}/config/published"
CORE_ENV = f"{workflow.basedir}/envs/core.yaml"
TAGGER_ENV = f"{workflow.basedir}/envs/tagger.yaml"
MODEL_ENV = f"{workflow.basedir}/envs/model.yaml"
# The outputs of the plan's jobs. The wildcard only names a job: its spec says what it does.
TABLE = f"{WORK}/{{job}}.parquet"
RECORD = f"{WORK}/{{job}}.json"


def verbatim(value):
    """Wrap a parameter with users' names in it, where Snakemake would take `{x}` for a wildcard."""
    return lambda wildcards: value


METADATA = verbatim(metadata.model_dump_json())


def jobs_of(rule):
    """Return a pattern that matches the names of the plan's jobs of one rule."""
    outputs = (Path(output) for output, job in plan.jobs.items() if job.rule == rule)
    names = (output.relative_to(WORK).with_suffix("").as_posix() for output in outputs)
    return "|".join(map(re.escape, names)) or "(?!)"


def result_files(*names):
    """Return named inputs from `results/<name>/`."""
    return {name.partition(".")[0]: f"{RESULTS}/{name}" for name in names}


def answer_files(*names):
    """Return those inputs, unless the study scores nothing but claims."""
    return result_files(*names) if plan.answer_runs else {}


def claim_files(*names):
    return result_files(*names) if plan.claim_runs else {}


def study_file():
    """Return the file that holds the whole study, as seen from the working folder, if any does."""
    for file in map(Path, workflow.configfiles):
        if file.is_file() and read_study(file) == config:
            whole = Path(os.path.abspath(file))
            return str(whole.relative_to(Path.cwd()) if Path.cwd() in whole.parents else whole)
    return ""
