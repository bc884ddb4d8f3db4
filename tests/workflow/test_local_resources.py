"""Jobs share one machine's GPUs, cores and memory."""

import re

from conftest import PRETEND_GPUS, SCORES


def test_parallel_local_jobs_get_a_gpu_each(checkout):
    output = checkout.run(SCORES, env={"CUDA_VISIBLE_DEVICES": "61,62"} | PRETEND_GPUS)
    logs = (checkout.folder / "results/work/logs/generation").rglob("*.log")
    indices = [re.search(r"Running on GPU (.*)\.", log.read_text())[1] for log in logs]
    assert re.search(r"Provided resources: mem_mb=.*\d+.*gpu=\D*2\b", output)
    assert sorted(indices) == ["61", "62"]


def test_without_a_gpu_a_model_job_takes_the_cores_and_declares_its_memory(checkout):
    checkout.run("download", env={"CUDA_VISIBLE_DEVICES": ""})
    output = checkout.run(SCORES, "--dry-run", "--cores", "4", env={"CUDA_VISIBLE_DEVICES": ""})
    assert re.search(
        r"rule sample_answers:\n(.+\n)*? +threads: 4\n +resources: .*mem_mb=\d+", output
    )
    assert "gpu=" not in output
