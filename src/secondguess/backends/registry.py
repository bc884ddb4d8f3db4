"""The registry of back ends, and what each must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

from secondguess.records import Capability, Generation, Question
from secondguess.registry import Registry

if TYPE_CHECKING:
    from secondguess.config import Model
    from secondguess.config.specs import GenerationSpec
    from secondguess.models.toolkit import Toolkit
    from secondguess.storage.journal import Journal

Progress = Callable[[float], object]  # It takes the number of questions that were just finished.
Generated = Iterator[tuple[int, Generation]]


class Backend(ABC):
    """A source of answers. The planner reads the class, and a job makes an instance."""

    # A local one has weights, which jobs download and load. Any other runs where Snakemake does.
    is_local: ClassVar[bool] = False
    # A server's reply is paid for, so it is reused for the same question under any id.
    is_server: ClassVar[bool] = False
    packages: ClassVar[tuple[str, ...]] = ()  # whose versions provenance records
    # In a study, a server keeps its replies here until their shard is written.
    journal: "Journal | None" = None

    def __init__(self, spec: "GenerationSpec", toolkit: "Toolkit") -> None:
        self.spec, self.toolkit = spec, toolkit

    @staticmethod
    def capability(model: "Model") -> Capability:
        """Return what its answers come with, which decides the detectors that can score them."""
        return Capability.TEXT

    @staticmethod
    def has_samples(model: "Model") -> bool:
        return True

    @abstractmethod
    def generate(self, questions: Sequence[Question], progress: Progress) -> Generated:
        """Yield each question's index and its generation, in any order."""


BACKENDS: Registry[type[Backend]] = Registry("back end", "secondguess.backends")
