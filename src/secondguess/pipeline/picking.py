"""Where a study compares ways of picking among its samples."""

from secondguess.backends.registry import BACKENDS
from secondguess.config import Label
from secondguess.config.resolved import ResolvedStudy
from secondguess.errors import UserError
from secondguess.labels.stage import judges_samples


def picking_labels(study: ResolvedStudy) -> dict[tuple[str, str], Label]:
    """Return, by model and dataset, the first label that can judge a sample."""
    found = {}
    for model, dataset in study.answer_pairs:
        settings = study.settings[dataset.name]
        is_wanted = bool(settings.extraction) if study.picking is None else study.picking
        has_samples = study.sampling.samples > 1 and BACKENDS[model.backend_name].has_samples(model)
        labels = [*filter(judges_samples, settings.labels)]
        # Adaptive sampling stops at disagreement, so its samples are no fair electorate.
        if is_wanted and has_samples and labels and not settings.sampling.adaptive:
            found[model.name, dataset.name] = labels[0]
    if study.picking and not found:
        raise UserError(
            "picking: it needs references to label the samples with, and at least two samples "
            "without `adaptive`. Add those, or remove `picking`."
        )
    return found
