# Keys and signatures say what is current, so Snakemake need only compare the files' times.
# Keep this file to this one key: its keys replace those of `--profile slurm`.
rerun-triggers: [mtime]
