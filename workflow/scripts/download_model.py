from secondguess import store
from secondguess.job import job
from secondguess.jobspec import ModelSpec

with job(snakemake, online=True):
    from secondguess.models.hub import download, fetch_config

    spec = ModelSpec.model_validate_json(snakemake.params.spec)
    if role := snakemake.params.role:
        from secondguess.doctor.architecture import check_architecture

        check_architecture(spec, role, fetch_config(spec))
    store.write_json(snakemake.output.record, download(spec))
