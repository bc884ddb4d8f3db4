from secondguess.config.specs import DownloadSpec
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake, online=True):
    from secondguess.models.hub import download, fetch_config

    spec = DownloadSpec.model_validate_json(snakemake.params.spec).model
    if role := snakemake.params.role:
        from secondguess.doctor.architecture import check_architecture

        check_architecture(spec, role, fetch_config(spec))
    store.write_json(snakemake.output.record, download(spec))
