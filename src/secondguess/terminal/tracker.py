"""How far each stage of a run is, and how long the rest will take."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from secondguess.runtime.logs import progress_in, text_of, warnings_in

# Each stage's rules, by how their names begin. All other rules evaluate.
_STAGES = {
    "Preparing": ("download_", "slice_", "find_tagger"),
    "Answering": ("sample_", "request_"),
    "Finding claims": ("split_", "consult_"),
    "Reading answers": ("inspect_", "compare_answers", "embed_", "tag_"),
    "Labelling": ("label_", "judge_answers"),
    "Scoring": ("score_", "train_"),
    "Evaluating": (),
    "Reporting": ("render_", "record_"),
}
# An estimate counts as much as this many seconds of work that was seen at the estimated pace.
_TRUST = 5
_BRIEF = 2  # seconds. Jobs that mostly start Python have one pace, whatever their rules.


@dataclass(eq=False)
class Step:
    """One job that is due."""

    rule: str
    log: str
    seconds: float | None  # as estimated, unless only running it can tell
    shards: tuple[str, ...] = ()  # those that it has yet to write, if it fills several
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    share: float = 0

    @property
    def stage(self) -> str:
        found = (name for name, rules in _STAGES.items() if self.rule.startswith(rules))
        return next(found, "Evaluating")

    @property
    def kind(self) -> str:
        """Jobs of one kind are expected to keep one pace."""
        return "brief" if self.seconds and self.seconds < _BRIEF else self.rule

    @property
    def weight(self) -> float:
        return self.seconds or len(self.shards) or 1

    def look(self) -> list[str]:
        """Bring the share up to date from the job's log and shards, and return its warnings."""
        text = text_of(self.log)
        # A full bar belongs to a shard that is written, or is about to be.
        parts = sum(Path(shard).exists() for shard in self.shards) + progress_in(text) % 1
        self.share = max(self.share, min(parts / (len(self.shards) or 1), 0.99))
        return warnings_in(text)


@dataclass
class Stage:
    name: str
    steps: list[Step]
    seconds: float = 0  # during which any of its jobs ran

    def count(self, state: str) -> int:
        return sum(step.state == state for step in self.steps)

    @property
    def share(self) -> float:
        return sum(s.share * s.weight for s in self.steps) / sum(s.weight for s in self.steps)


class Tracker:
    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = {step.log: step for step in steps}
        self.elapsed = 0.0
        self._spent: dict[str, float] = defaultdict(float)  # by kind. They add up to the run's.
        self._kinds: dict[str, list[Step]] = defaultdict(list)
        stages = {name: Stage(name, []) for name in _STAGES}
        for step in self.steps.values():
            stages[step.stage].steps.append(step)
            self._kinds[step.kind].append(step)
        self.stages = [stage for stage in stages.values() if stage.steps]

    def advance(self, seconds: float) -> list[str]:
        """Let time pass, read the running jobs' logs, and return their warnings."""
        self.elapsed += seconds
        for stage in self.stages:
            stage.seconds += seconds * bool(stage.count("running"))
        running = [step for step in self.steps.values() if step.state == "running"]
        for step in running:
            self._spent[step.kind] += seconds / len(running)
        return [warning for step in running for warning in step.look()]

    def seconds_left(self) -> tuple[float, bool]:
        """Return the time left at each kind's pace so far, and whether it covers every job."""
        left, is_whole = 0.0, True
        for kind, steps in self._kinds.items():
            done = sum(step.share * step.weight for step in steps)
            due = sum((1 - step.share) * step.weight for step in steps)
            spent, trust = self._spent[kind], _TRUST * all(step.seconds for step in steps)
            if done:
                left += due * (spent + trust) / (done + trust)
            elif trust:  # A model that is loading shows no pace yet.
                left += max(due - spent, spent / 2)
            else:
                is_whole = False
        return left, is_whole
