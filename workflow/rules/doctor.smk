from secondguess import store
from secondguess.jobspec import ModelCheck
from secondguess.planning.resources import Demand

DOCTOR = f"{WORK}/doctor/{study.name}"


def largest_model(wildcards):
    """A job without work, for the model that needs the largest card."""
    checks = [ModelCheck(**check) for check in store.read_json(f"{DOCTOR}/models.json")["models"]]
    jobs = [(Demand(c.model, c.model.device != "cpu", 0, 0), c.parameters) for c in checks]
    return max(jobs, key=lambda job: job[0].card_gigabytes(job[1]))


rule check_models:
    """For `secondguess doctor`, which writes the input: each model's architecture and packages."""
    input:
        models=f"{DOCTOR}/models.json",
    output:
        findings=f"{DOCTOR}/check_models.json",
    log:
        f"{LOGS}/doctor/{study.name}/check_models.log",
    conda:
        MODEL_ENV
    localrule: True
    script:
        "../scripts/check_models.py"


rule check_node:
    """Likewise: the driver and the card that the study's largest model gets."""
    input:
        models=f"{DOCTOR}/models.json",
    output:
        findings=f"{DOCTOR}/check_node.json",
    log:
        f"{LOGS}/doctor/{study.name}/check_node.log",
    conda:
        MODEL_ENV
    resources:
        **resources_of(largest_model),
    script:
        "../scripts/check_node.py"
