# `snakemake --cores all --profile slurm`. docs/cluster.md explains it.
__use_yte__: true
__definitions__:
  - import os, shutil
  # YOUR SITE. Fill in the second argument, or export the variable. Empty leaves it to SLURM.
  - os.environ.setdefault("SECONDGUESS_PARTITION", "")
  - os.environ.setdefault("SECONDGUESS_ACCOUNT", "")
  - os.environ.setdefault("SECONDGUESS_GPU_TYPE", "")
  - os.environ.setdefault("SECONDGUESS_GRES", "")
  - os.environ.setdefault("SECONDGUESS_CONSTRAINT", "")
  - os.environ.setdefault("SECONDGUESS_QOS", "")
  - os.environ.setdefault("SECONDGUESS_CPUS", "4")
  # Only the rules that run a model are submitted. This has them make requests for the site above.
  - os.environ["SECONDGUESS_PROFILE"] = "slurm"

executor: slurm
jobs: 20
# Without conda, jobs run in the environment that Snakemake runs in, such as .venv.
?if shutil.which("conda"):
  software-deployment-method: conda
retries: 2  # each doubles a job's memory and time
keep-going: true
rerun-incomplete: true
latency-wait: 60
# With sacct, the plugin never notices a cancelled job and waits forever. squeue needs a MinJobAge
# above 180 s, and SLURM's default is 300.
slurm-status-command: squeue
# Small rules run on the login node, this many at a time.
local-cores: 4
