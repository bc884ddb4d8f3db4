"""What the planner tells a job. Specs travel as JSON, since jobs may run in another environment."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from secondguess.backends.registry import BACKENDS
from secondguess.config import Columns, Endpoint, Prompt, Sampling
from secondguess.config.helpers import Classifier
from secondguess.records import Capability, Level
from secondguess.storage.keys import key
from secondguess.tasks.extraction import Extraction
from secondguess.tasks.prompts import PromptTemplate
from secondguess.tasks.qa import QA


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True)


THINKING_TOKENS = 1024
# The keys of a model that change its prompts or its answers, but not its weights.
CHAT_KEYS = {
    *("thinking", "max_thinking_tokens", "think_end_token"),
    *("chat_template_kwargs", "processor_kwargs"),
}


class AdapterSpec(Spec):
    source: str  # a Hub id or a folder
    revision: str | None = None
    fingerprint: str | None = None  # of a folder's content


class ModelSpec(Spec):
    source: str  # a Hub id, a folder or an endpoint's model
    backend: str = "local"
    endpoint: Endpoint | None = None
    trust_remote_code: bool = False
    revision: str | None = None
    fingerprint: str | None = None  # of a folder's content
    code: str | None = None  # a digest of a folder's Python files, if they are run
    adapter: AdapterSpec | None = None
    dtype: str = "float32"
    device: str = "auto"
    gpus: int = 1
    batch_size: int | None = None
    thinking: bool | None = None
    max_thinking_tokens: int | None = None
    think_end_token: str | None = None
    chat_template_kwargs: dict[str, Any] | None = None
    processor_kwargs: dict[str, Any] | None = None

    @property
    def thinking_budget(self) -> int:
        """This counts the tokens that reasoning may take, on top of the answer's."""
        return (self.max_thinking_tokens or THINKING_TOKENS) if self.thinking else 0

    @property
    def is_local(self) -> bool:
        return BACKENDS[self.backend].is_local

    @property
    def may_use_cuda(self) -> bool:
        return self.device in {"auto", "cuda"}

    @property
    def parts(self) -> "list[ModelSpec | AdapterSpec]":
        """These are the model and its adapter, if it has one. Each has files of its own."""
        return [self, self.adapter] if self.adapter else [self]

    @property
    def title(self) -> str:
        return " + ".join(part.source for part in self.parts)

    @property
    def identity(self) -> object:
        """This says which weights they are. A folder may move or be touched and stay the same."""
        if server := self.endpoint:
            asked = server.model_dump(include={"url", "logprobs", "top_logprobs", "extra_body"})
            return [self.source, self.revision, server.is_strict, asked]
        found = [part.fingerprint or [part.source, part.revision] for part in self.parts]
        weights = found if self.adapter else found[0]
        return [weights, self.code or "own code"] if self.trust_remote_code else weights


class Layout(Spec):
    """How a dataset's rows are read."""

    task: str = "qa"
    context: bool = False  # whether the passages are read
    id_prefix: str = ""  # before the number of a row without an id
    columns: Columns = Columns()
    sheet: str | None = None
    separator: str | None = None
    # The columns of one model's existing answers, as `config.Model` has them.
    answers: str | None = None
    samples: list[str] | None = None
    correct: str | None = None
    wrong: str | None = None
    claim_set: str | None = None  # the built-in dataset whose format it has
    taken: list[str] = []  # any model's answers and samples, which are never references
    logprobs: str | None = None  # the column of that model's stored log-probabilities
    scores: list[str] = []  # the columns that `column` detectors read
    encoding: str | None = None
    row: bool = False  # whether each question keeps its cells, for plugins


class HubSpec(Spec):
    repository: str
    subset: str | None = None
    split: str | None = None
    revision: str | None = None


class SelectionSpec(Spec):
    builtin: str | None
    path: str | None  # None if it comes from the Hub
    ids: list[str] | None
    offset: int
    layout: Layout = Layout()
    hub: HubSpec | None = None  # for one that is not built in
    rows: int | None = None  # of `hub`: how many to download, or None for all
    content: str = ""  # a digest of a local file's questions, as they were planned

    @property
    def download(self) -> str:
        if self.hub:
            read = self.hub.model_dump(), self.layout.model_dump(exclude_defaults=True)
            return key(self.hub.repository, *read, self.rows)
        parts = (name for name in ("context", "row") if getattr(self.layout, name))
        return ".".join([str(self.builtin), *parts])


class GenerationSpec(Spec):
    model: ModelSpec
    prompt: Prompt
    sampling: Sampling
    seed: int
    wording: PromptTemplate = QA
    needs: int = Capability.TEXT  # the access below which an endpoint's first reply is refused
    fallbacks: dict[int, list[str]] = {}  # for that refusal: the detectors that a level serves


class PromptCheck(Spec):
    """Where a job finds the prompts of a whole run."""

    dataset: str
    generation: GenerationSpec
    selection: SelectionSpec
    count: int
    record: str  # of the model's download
    downloaded: str  # the questions, unless they are local
    passed: str  # a file that says so, which spares later jobs the check


class ModelCheck(Spec):
    """A model that `secondguess doctor` examines."""

    model: ModelSpec
    role: str
    parameters: float
    packed_bytes: int = 0


class SignalSpec(Spec):
    signal: str
    helper: ModelSpec
    generator: ModelSpec  # whose tokenizer decodes the stored tokens
    samples: int
    with_question: bool = True  # before each answer in a pair
    examples: int = 0  # with `wording`, the prompt that a follow-up question continues
    wording: PromptTemplate = QA
    parts: list[str] = []  # of `Features`
    language: str = "en"  # for cutting sentences
    extraction: Extraction | None = None  # if the signal reads final answers
    max_new_tokens: int = 32  # of the answers, for asking a question again
    windows: int | None = None  # of the passages, for each sentence; None for all
    classifier: Classifier | None = None  # if the helper is one
    code: str = ""  # a digest of a user's function
    seed: int | None = None  # if that function reads it


class SignalShard(Spec):
    """One signal, for the first `count` questions of a shard of answers."""

    spec: SignalSpec
    path: str
    answers: str
    claims: str  # empty unless the signal reads claims
    count: int
    timing: str  # where the seconds that it took are noted
    questions: str = ""  # if a user's function reads their rows
    reads: dict[str, str] = {}  # the shards of the signals that it reads, by name
    twin: tuple[str, str, int] | None = None  # whose rows it may take over, as `twin_rows` says


class SignalBatch(Spec):
    shards: list[SignalShard]
    record: str  # of the download of the model that computes them
    generator_record: str


class SplitSpec(Spec):
    unit: Literal["sentence", "word", "claim"]
    language: str
    given: bool = False  # whether the questions bring their claims, with labels
    marked: bool = False  # whether they bring the spans that people marked as wrong


class ConsultSpec(Spec):
    """Asking an instruction model for the claims of stored answers, or for their labels."""

    purpose: Literal["extract", "judge"]
    generation: GenerationSpec  # of that model
    language: str
    task: str  # of the answers


class DownloadSpec(Spec):
    model: ModelSpec
    role: str
    # What the study asks of it. Planning cannot check that before the model's config is at hand.
    attention_readers: list[str] = []
    reads_images: bool = False


class SlicingSpec(Spec):
    selection: SelectionSpec
    downloaded: str  # the questions, unless they are local
    shards: dict[str, tuple[int, int]]  # each path's first row, and the one after its last


class ShardJob(Spec):
    """The files that a shard of answers, replies or claims is made from, by its path."""

    shards: dict[str, dict[str, str]]  # each has questions, and perhaps answers, claims or replies
    generation: GenerationSpec | None = None
    record: str = ""  # of that model's download
    checks: list[PromptCheck] = []
    consult: ConsultSpec | None = None
    split: SplitSpec | None = None


class LabelSpec(Spec):
    method: str
    model: ModelSpec | None = None
    path: str | None = None  # of the user's own file
    code: str = ""  # a digest of the label's function there


class LabellingSpec(Spec):
    label: LabelSpec
    record: str  # of its model's download, if it has one
    questions: list[str]
    answers: list[str]
    extraction: Extraction | None = None
    of_samples: bool = False  # whether every distinct answer is labelled, or only the greedy one
    twin: tuple[list[str], str] | None = None  # other answers to the questions, and their labels


class Stored(Spec):
    """One model's answers to one dataset, and signals for the first `limit` of them."""

    shards: list[str]
    signals: dict[str, list[str]]
    limit: int | None = None
    claims: list[str] = []  # a file for each shard, if it is their claims that are scored
    questions: list[str] = []  # likewise, if detectors read their scores or rows
    extraction: Extraction | None = None

    @property
    def files(self) -> list[str]:
        signals = (path for paths in self.signals.values() for path in paths)
        return [*self.shards, *self.claims, *self.questions, *signals]


class DetectorSpec(Spec):
    method: str
    options: dict[str, Any]
    background: list[Stored] = []
    blackbox: bool = False  # whether `-aic` reads sentence embeddings
    path: str | None = None  # of the user's own file
    code: str | None = None  # a digest of that file, so that an edit scores again
    level: Level = "answer"


class ScoringSpec(Spec):
    stored: Stored
    detectors: dict[str, DetectorSpec]  # by the column that holds its scores
    samples: int


class Labelled(Spec):
    """Stored answers, and where the labels of the answers or of their claims are."""

    dataset: str
    stored: Stored
    samples: int
    label: str
    quality: str | None = None  # of the answers
    threshold: float = 0.5
    judged: list[str] = []  # the judge's replies, if the claims bring no labels


class TrainingSpec(Spec):
    model: ModelSpec
    record: str = ""  # of its download
    source: Labelled
    tests: list[Labelled]
    detectors: dict[str, DetectorSpec]
    seed: int
