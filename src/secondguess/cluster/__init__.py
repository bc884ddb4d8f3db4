"""From a job's demand to a request that a SLURM site will grant."""
