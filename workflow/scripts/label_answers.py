from secondguess.config.specs import LabellingSpec
from secondguess.labels.stage import label_answers
from secondguess.runtime.job import job
from secondguess.storage import store
from secondguess.storage.shards import write_verdict

with job(snakemake):
    spec = LabellingSpec.model_validate_json(snakemake.params.spec)
    quality = label_answers(spec)
    if spec.label.model:
        write_verdict(snakemake.output.quality, is_wrong=False)
    store.write_table(snakemake.output.quality, quality)
