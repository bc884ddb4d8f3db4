DOCTOR = f"{WORK}/doctor/{study.name}"


rule check_models:
    """Check each model's architecture and packages. `secondguess doctor` writes the input."""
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
    """Check the driver and the GPU that the study's largest model gets."""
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
