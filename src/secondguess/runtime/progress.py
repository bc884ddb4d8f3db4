"""Progress bars that are quiet enough for a log file. In a job, they also write to its log."""

from typing import Any

from huggingface_hub.utils.tqdm import tqdm  # it honours HF_HUB_DISABLE_PROGRESS_BARS

from secondguess.runtime.logs import note_progress


class _Bar(tqdm):
    _percent = 0

    def _is_telling(self) -> bool:
        return bool(self.total)

    def update(self, n: float | None = 1) -> None:
        super().update(n)
        if self.disable:  # tqdm counts only what it draws
            self.n += n or 0
        if self._is_telling() and (percent := int(100 * self.n / self.total)) != self._percent:
            self._percent = percent
            note_progress(percent)


class DownloadBar(_Bar):
    """The `tqdm_class` for `snapshot_download`, which makes three bars of it."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._counts_stored_bytes = options.get("name") == "huggingface_hub.snapshot_download"
        super().__init__(*args, **options)  # type: ignore[no-untyped-call]

    def _is_telling(self) -> bool:
        # The total grows as files begin, and the configs may be whole before the weights do.
        return self._counts_stored_bytes and self.total > 20e6


def progress_bar(title: str, total: int, delay: float = 0) -> Any:
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    options = {"total": total, "desc": title, "bar_format": layout, "delay": delay}
    return _Bar(mininterval=5, **options)  # type: ignore[no-untyped-call]
