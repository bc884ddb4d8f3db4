# `snakemake --cores all --profile slurm`. docs/cluster.md explains it.
__use_yte__: true
__definitions__:
  - import os, shutil

# YOUR SITE. Fill in the second argument, or export the variable. Empty leaves it to SLURM.
__variables__:
  partition: ?os.environ.get("SECONDGUESS_PARTITION", "")
  account: ?os.environ.get("SECONDGUESS_ACCOUNT", "")
  gpu_type: ?os.environ.get("SECONDGUESS_GPU_TYPE", "")
  cpus: ?int(os.environ.get("SECONDGUESS_CPUS", "4"))

executor: slurm
jobs: 20
# Without conda, jobs run in the environment that Snakemake runs in, such as .venv.
?if shutil.which("conda"):
  software-deployment-method: conda
retries: 2  # each doubles a job's memory and time
rerun-incomplete: true
latency-wait: 60
# With sacct, the plugin never notices a cancelled job and waits forever. squeue needs a MinJobAge
# above 180 s, and SLURM's default is 300.
slurm-status-command: squeue
# Small rules run on the login node, this many at a time.
local-cores: 4

# Only the rules that run a model are submitted. They work out their own GPUs, memory and time.
set-resources:
  ?for rule in "sample_answers inspect_answers embed_answers compare_answers label_semantic judge_answers consult_model train_detectors".split():
    ?rule:
      # Not `threads`, which `--cores all` caps at the login node's core count.
      cpus_per_task: ?cpus
      ?if partition:
        slurm_partition: ?repr(partition)
      ?if account:
        slurm_account: ?repr(account)
      ?if gpu_type:
        gpu_model: ?repr(gpu_type)
