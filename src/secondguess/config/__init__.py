"""The one definition of a study. Unknown keys are errors, and `config/README.md` lists the keys."""

from secondguess.config.claims import ClaimSettings, Transfer
from secondguess.config.datasets import Columns, Dataset
from secondguess.config.fields import Fraction
from secondguess.config.generating import Prompt, Sampling
from secondguess.config.helpers import Helpers
from secondguess.config.labels import Label
from secondguess.config.models import Endpoint, Model
from secondguess.config.scoring import Detector, Selective
from secondguess.config.study import Study, parse_study
from secondguess.config.sweeps import Sweeps
from secondguess.config.tables import PaperTable

__all__ = [
    "ClaimSettings",
    "Columns",
    "Dataset",
    "Detector",
    "Endpoint",
    "Fraction",
    "Helpers",
    "Label",
    "Model",
    "PaperTable",
    "Prompt",
    "Sampling",
    "Selective",
    "Study",
    "Sweeps",
    "Transfer",
    "parse_study",
]
