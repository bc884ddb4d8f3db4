# Questions that no other study reports. `stack`'s first form and the rule of adaptive sampling
# were settled here.
name: development
models: [{name: HuggingFaceTB/SmolLM2-360M-Instruct, dtype: bfloat16}]
datasets: [sciq, {name: nq, offset: 1000}]
limit: 400
detectors: [msp, aic, energy-aic, se, probe, stack-v1, stack-greedy-v1]
labels: [rouge]
shard_size: 400
