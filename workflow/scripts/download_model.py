from secondguess.config.specs import DownloadSpec
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake, online=True):
    from secondguess.models.hub import download, fetch_config

    wanted = DownloadSpec.model_validate_json(snakemake.params.spec)
    spec = wanted.model
    if role := snakemake.params.role:
        from secondguess.doctor.architecture import check_architecture
        from secondguess.models.architectures import check_needs
        from secondguess.models.loading import load_config

        revision = fetch_config(spec)
        check_architecture(spec, role, revision)
        config = load_config(spec, revision).to_dict()
        check_needs(spec.source, config, wanted.attention_readers, wanted.reads_images)
    store.write_json(snakemake.output.record, download(spec))
