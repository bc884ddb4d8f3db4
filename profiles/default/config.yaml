# Snakemake's default triggers would sample again after an edit to a script or an environment.
# Keep this file to this one key: its keys replace those of `--profile slurm`.
rerun-triggers: [mtime, params, input]
