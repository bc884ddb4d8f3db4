"""This package turns a job's demand into a request that a SLURM site will grant."""
