"""Offer one model in the forms that back ends, signals and labels ask for."""

import inspect
import time
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from typing import Any

from secondguess.config.helpers import Classifier
from secondguess.config.specs import ModelSpec
from secondguess.errors import UserError, first_line
from secondguess.models.architectures import describe_blindness, generating_class, takes_images
from secondguess.records import Origin, PairScorer


def load_tagger(source: str) -> Any:
    try:
        import spacy

        return spacy.load(source, exclude=["parser", "lemmatizer"])
    except (ImportError, OSError) as error:
        raise UserError(
            f"`focus` needs spaCy and its pipeline {source}: {first_line(error)}\nRun `pip "
            "install spacy && python -m spacy download en_core_web_sm` (in a checkout, `make "
            "tagger`), name another pipeline in `helpers.tagger`, or leave `focus` out."
        ) from None


class Toolkit:
    """A toolkit loads its model on first use, so that a job with nothing to do imports no torch.

    A signal's or a label's function gets any of these attributes by naming it as a parameter.
    """

    def __init__(self, spec: ModelSpec, revision: str) -> None:
        self.spec, self.revision = spec, revision
        self._classifier: Any = None

    def _load(self, auto_class: str) -> Any:
        import transformers

        from secondguess.models.loading import load_model

        return load_model(getattr(transformers, auto_class), self.spec, self.revision)

    @cached_property
    def model(self) -> Any:
        from secondguess.models.loading import load_config

        return self._load(generating_class(load_config(self.spec, self.revision)))

    @cached_property
    def processor(self) -> Any:
        """This turns a text and an image into a vision-language model's inputs."""
        from secondguess.models.loading import load_processor

        if not takes_images(self.model.config.to_dict()):
            raise UserError(describe_blindness(self.spec.source))
        return load_processor(self.spec, self.revision)

    @cached_property
    def tokenizer(self) -> Any:
        from secondguess.models.loading import load_tokenizer

        return load_tokenizer(self.spec, self.revision)

    @cached_property
    def cross_encoder(self) -> Any:
        from secondguess.models.pairs import CrossEncoder

        return CrossEncoder(self._load("AutoModelForSequenceClassification"), self.tokenizer)

    @cached_property
    def nli(self) -> PairScorer:
        from secondguess.models.pairs import nli_scorer

        return nli_scorer(self.cross_encoder, "`helpers.nli` or the label `nli`")

    @cached_property
    def scorer(self) -> PairScorer:
        """This scores the similarity of pairs of texts, and gives equal texts 1."""
        from secondguess.models.pairs import similarity_scorer

        return similarity_scorer(self.cross_encoder)

    @cached_property
    def raw_scorer(self) -> PairScorer:
        """This is like `scorer`, but asks the model about equal texts too."""
        from secondguess.models.pairs import similarity_scorer

        return similarity_scorer(self.cross_encoder, ask_equal=True)

    def load_classifier(self, settings: Classifier) -> Any:
        """Return a classifier that tells whether passages support a text."""
        from secondguess.models.classifiers import SupportClassifier, auto_class_of
        from secondguess.models.loading import load_config

        if self._classifier is None:
            model = self._load(auto_class_of(load_config(self.spec, self.revision), settings))
            self._classifier = SupportClassifier(model, self.tokenizer, settings)
        return self._classifier

    @cached_property
    def embed(self) -> Any:
        from secondguess.models.loading import Embedder

        return Embedder(self.spec, self.revision)

    @cached_property
    def tagger(self) -> Any:
        return load_tagger(self.spec.source)

    def tools_for(self, function: Callable[..., Any]) -> dict[str, Any]:
        """Load the attributes that a function's parameters name."""
        names = inspect.signature(function).parameters
        return {name: getattr(self, name) for name in names if hasattr(Toolkit, name)}

    def take_count(self) -> int | None:
        """Return how many distinct texts or pairs a helper was asked, and free their memory."""
        count = None
        if "embed" in vars(self):
            count, self.embed.texts_embedded = self.embed.texts_embedded, 0
        elif "cross_encoder" in vars(self):
            count = self.cross_encoder.take_count()
        return count

    def origin(self, started: float, records: int) -> Origin:
        """Describe how some records were computed, since `started` by `time.perf_counter`."""
        seconds, loaded = (time.perf_counter() - started) / records, vars(self)
        if "tagger" in loaded:
            return Origin(self.revision, "float32", "", f"spacy {version('spacy')}", seconds, 1)
        helper = loaded.get("embed", loaded.get("cross_encoder", self._classifier))
        if helper is None and "model" not in loaded:
            return Origin(self.revision, "", "", "", seconds, 1)
        from secondguess.models.hardware import describe

        weight, count = next((helper or self).model.parameters()), self.take_count()
        packages = ["torch", "transformers", *(["peft"] if self.spec.adapter else [])]
        return Origin(
            revision=self.revision,
            dtype=str(weight.dtype).removeprefix("torch."),
            hardware=describe(weight.device),
            packages=", ".join(f"{name} {version(name)}" for name in packages),
            seconds=seconds,
            inputs=1 if count is None else count / records,
        )
