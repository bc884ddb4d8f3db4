# A quick look: one small model on 100 bundled, model-written questions.
name: demo
models: [HuggingFaceTB/SmolLM2-360M-Instruct]
datasets: [demo]
detectors: [length, msp, eigenscore, lne, sar, se, aic, ppl, ppl-aic, energy, energy-aic, ccp, ccp-aic]
selective: {coverage: 0.6}  # 100 questions are too few to guarantee an error rate
