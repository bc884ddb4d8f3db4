"""A progress bar that is quiet enough for a log file."""

from typing import Any

from huggingface_hub.utils.tqdm import tqdm  # it honours HF_HUB_DISABLE_PROGRESS_BARS


def progress_bar(title: str, total: int, delay: float = 0) -> Any:
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    return tqdm(total=total, desc=title, bar_format=layout, mininterval=5, delay=delay)
