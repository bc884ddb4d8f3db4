from dataclasses import asdict

from secondguess.config.specs import ModelCheck
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake, online=True):
    from secondguess.doctor.machine import check_models

    checks = [ModelCheck(**check) for check in store.read_json(snakemake.input.models)["models"]]
    store.write_json(snakemake.output.findings, {"findings": [*map(asdict, check_models(checks))]})
