"""The tables of docs/performance.md that compare engines. A ratio is of the same questions."""

from typing import Any

from measured import benchmark, table

from secondguess.config.metadata import short_name


def peers() -> str:
    found = benchmark("peers")
    rows = [
        [
            *(r.case, str(r.questions), f"{r.prompt_tokens:,.0f}", str(r.limit)),
            *(
                f"{r.tokens:,.0f} / {r.peer_tokens:,.0f}",
                f"{r.seconds:.3g}",
                f"{r.peer_seconds:.3g}",
            ),
            *(
                f"**{r.peer_seconds / r.seconds:.1f}x**",
                f"{r.peer_seconds / r.seconds_at_peak:.1f}x",
            ),
        ]
        for r in found.itertuples()
    ]
    header = ["Seconds per question", "Questions", "Prompt tokens", "Limit"]
    header += ["Answers' tokens, ours / vLLM's", "Ours", "vLLM", "Lead", "Lead at the peak"]
    first = found.iloc[0]
    return table(header, rows) + (
        f"\n{short_name(first['model'])} on {first['hardware']}, against {first['peer']}. "
        f"{found['same_greedy'].sum()} of the {found['questions'].sum()} greedy answers are the "
        "same in both.\n"
    )


def sampler() -> str:
    found = benchmark("sampler")
    slowest = found.query("engine == 'generate'").set_index(["examples", "questions"])["seconds"]

    def cell(row: Any) -> str:
        theirs = slowest.get((row.examples, row.questions))
        ratio = f" ({theirs / row.seconds:.1f}x)" if theirs else ""
        peak = f", {row.gflops / row.peak:.0%} of the peak" if row.engine == "tree" else ""
        return f"{row.seconds:.3g}{ratio}{peak}"

    rows = [
        [str(engine), str(count), *map(cell, own.itertuples())]
        for (engine, count), own in found.groupby(["engine", "questions"], sort=False)
    ]
    header = ["Seconds per question", "Questions", "Four examples", "No examples"]
    return f"{table(header, rows)}\nOn {found['hardware'].iloc[0]}.\n"


def helpers() -> str:
    found = benchmark("helpers")
    rows = []
    for engine, own in found.groupby("engine", sort=False):
        nli, similarity = own.itertuples()
        total, plain = (
            own["seconds"].sum(),
            found.query("engine == 'transformers'")["seconds"].sum(),
        )
        seconds = [f"{nli.seconds:.1f}", f"{similarity.seconds:.1f}"]
        same = [f"{nli.same_labels:.2%}", f"{own['largest_difference'].max():.0e}"]
        row = [str(engine), *seconds, f"{total:.1f} ({plain / total:.2f}x)"]
        rows.append(row + (["", ""] if engine == "secondguess" else same))
    header = ["Seconds", "NLI", "Similarity", "Both", "NLI labels as ours", "Largest difference"]
    return table(header, rows) + (
        f"\n{nli.questions} questions, with {nli.pairs:,} pairs for NLI and {similarity.pairs:,} "
        f"for similarity, on {nli.hardware}.\n"
    )


def whole_study() -> str:
    found = benchmark("study").eval("each = seconds / questions")
    theirs, rows = found.iloc[0], []
    for r in found.itertuples():
        ratio = f" ({theirs['each'] / r.each:.1f}x)"
        rows.append([r.tool, str(r.questions), f"{r.seconds:.0f}", f"{r.each:.2f}{ratio}"])
    return table(["Tool", "Questions", "Seconds", "For each question"], rows)


def gpu_traffic() -> str:
    rows = []
    for r in benchmark("gpu_traffic").itertuples():
        ratios = [r.steps / r.fused_steps, r.prompts / r.fused_prompts]
        ratios.append((r.prompts + r.steps) / (r.fused_prompts + r.fused_steps))
        rows.append([r.case, *(f"{ratio:.2f}" for ratio in ratios)])
    return table(["Bytes, against a fused kernel's", "Decoding", "Reading prompts", "Both"], rows)
