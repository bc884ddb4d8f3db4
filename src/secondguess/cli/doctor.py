"""Check a study, and the machine or cluster that is to run it."""

import subprocess
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import yte
from huggingface_hub.utils.tqdm import disable_progress_bars

from secondguess.cli.run import command, profile_folder
from secondguess.cluster.partitions import read_nodes
from secondguess.cluster.site import Site
from secondguess.config.specs import ModelCheck
from secondguess.doctor.downloads import check_downloads
from secondguess.doctor.findings import Finding, finding_of
from secondguess.doctor.scheduler import check_scheduler
from secondguess.errors import UserError
from secondguess.models.checkpoints import Size
from secondguess.models.toolkit import load_tagger
from secondguess.pipeline.metadata import metadata_of
from secondguess.pipeline.plan import Plan
from secondguess.pipeline.planner import plan_study
from secondguess.pipeline.studyfile import read_study
from secondguess.pipeline.work import WORK
from secondguess.report.selection import selected
from secondguess.runtime.gpus import visible_gpus
from secondguess.storage import store


def _is_due(path: str) -> bool:
    return not Path(path).exists()


def _model_checks(plan: Plan, sizes: Mapping[str, Size]) -> list[ModelCheck]:
    """Leave out the models that cannot be read, whose size is 0."""
    return [
        ModelCheck(
            model=model, role=role, parameters=size.parameters, packed_bytes=size.packed_bytes
        )
        for record, (model, role) in plan.downloads.items()
        if model.is_local and (size := sizes.get(record, plan.size_of(model))).parameters
    ]


def _check_tagger(source: str) -> str:
    return f"version {load_tagger(source).meta['version']} is installed"


def _on_this_machine(plan: Plan, checks: list[ModelCheck]) -> Iterator[Finding]:
    if checks and not find_spec("torch"):
        advice = "there is no torch here. Add --profile slurm to check in the jobs' environment"
        yield Finding("Architectures and GPU", advice, "unchecked")
        return
    if checks:
        from secondguess.doctor.machine import check_gpu, check_models, check_without_cuda

        yield from check_models(checks)
        wanted = [check for check in checks if check.model.may_use_cuda]
        if wanted and (visible_gpus() or any(check.model.device == "cuda" for check in wanted)):
            yield from check_gpu(wanted)
        else:
            yield check_without_cuda(checks)
    for source in (
        job.spec.model.source for job in plan.jobs.values() if job.rule == "find_tagger"
    ):
        yield finding_of(source, partial(_check_tagger, source))


def _by_jobs(file: Path, plan: Plan, checks: list[ModelCheck], rule: str) -> Iterator[Finding]:
    """Let Snakemake run a check as it runs a study's jobs: in their environment, and on a node."""
    folder = Path(WORK, "doctor", plan.study.name)
    store.write_json(folder / "models.json", {"models": [check.model_dump() for check in checks]})
    output, log = folder / f"{rule}.json", folder / f"{rule}.log"
    output.unlink(missing_ok=True)
    polling = ["--slurm-init-seconds-before-status-checks=5", "--seconds-between-status-checks=5"]
    words = [str(file), str(output), "--profile", "slurm", "--retries=0", "--no-hooks", *polling]
    with log.open("w", encoding="utf-8") as stream:
        subprocess.run(command(words), stdout=stream, stderr=subprocess.STDOUT, check=False)
    if output.exists():
        yield from (Finding(**found) for found in store.read_json(output)["findings"])
    else:
        ending = "\n".join(log.read_text(encoding="utf-8").splitlines()[-15:])
        yield Finding(f"The job {rule}", f"It failed. {log} ends with:\n{ending}", "problem")


def _on_the_cluster(file: Path, plan: Plan, sizes: Mapping[str, Size]) -> Iterator[Finding]:
    with Path(profile_folder(), "config.yaml").open(encoding="utf-8") as profile:
        yte.process_yaml(profile)  # it puts the site's settings into the environment
    site, nodes = Site.from_environment(), read_nodes()
    jobs = [
        plan.sized(job.demand, sizes)
        for output, job in plan.jobs.items()
        if job.demand and any(map(_is_due, job.writes or [output]))
    ]
    yield from (findings := check_scheduler(site, nodes, jobs))
    if not (checks := _model_checks(plan, sizes)):
        return
    print(
        "Checking the architectures. With conda, this first builds the jobs' environment.",
        flush=True,
    )
    yield from _by_jobs(file, plan, checks, "check_models")
    if not any(finding.level == "fatal" for finding in findings):
        print("Submitting one short job. It may have to wait in the queue.", flush=True)
        yield from _by_jobs(file, plan, checks, "check_node")


def _count_faults(findings: Iterable[Finding]) -> int:
    """Print each finding as soon as it is known."""
    faults = 0
    for finding in findings:
        print(finding, flush=True)
        faults += finding.is_fault
    return faults


def main(options: Namespace) -> None:
    disable_progress_bars()
    plan = plan_study(read_study(options.file))
    for table in plan.study.tables:
        selected(table, metadata_of(plan.study))  # It refuses a name that the study lacks.
    findings, sizes = check_downloads(plan, _is_due)
    faults = _count_faults([Finding("Study", f"{options.file} is valid"), *findings])
    if options.profile:
        faults += _count_faults(_on_the_cluster(options.file, plan, sizes))
    else:
        faults += _count_faults(_on_this_machine(plan, _model_checks(plan, sizes)))
    if faults:
        raise UserError(f"{faults} problem(s) would stop jobs of this study. Each line says why.")
    print("No problem was found.")
