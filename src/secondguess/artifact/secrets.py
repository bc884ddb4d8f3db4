"""Keep servers' addresses and credentials out of an artifact."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from secondguess.config import Study
from secondguess.errors import UserError
from secondguess.pipeline.studyfile import Keys, with_texts

WITHHELD_URL = "https://withheld.invalid/v1"
_SECRET_NAME = re.compile(r"api.?key|secret|password|credential|authorization|.token$", re.I)
_FIELD_NAME = re.compile(r"key|token|secret|pass|auth|user", re.I)  # in a request's `extra_body`
_CREDENTIAL = re.compile(
    r"\b(hf_[A-Za-z0-9]{20,}|sk-[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,})"  # known formats
    r"|://[^/\s]+@"  # a URL with a password
    r"|(?i:api.?key|secret|password|access.?token)\w*['\"]?\s*[=:]\s*['\"]?(?=[\w-]*\d)[\w-]{8,}"
)
_SHORTEST = 8  # A shorter value of a variable would be found in innocent text.


def _withheld(keys: Keys, text: str) -> str:
    if keys[-1:] == ("endpoint",) or keys[-2:] == ("endpoint", "url"):
        return text if text.startswith("https://api.openai.com/") else WITHHELD_URL
    if "extra_body" in keys and any(map(_FIELD_NAME.search, keys[keys.index("extra_body") :])):
        return "withheld"
    return text


def without_secrets(config: dict[str, Any]) -> dict[str, Any]:
    """Replace what a study or its provenance says of access to a server."""
    return dict(with_texts(config, _withheld))


def _known_secrets(study: Study) -> list[str]:
    """Return this environment's credentials, which may have been pasted into a file."""
    named: set[str] = set()

    def note(keys: Keys, text: str) -> str:
        named.update([text] if keys[-1] == "key_env" else [])
        return text

    with_texts(study.model_dump(), note)
    values = (
        value for name, value in os.environ.items() if name in named or _SECRET_NAME.search(name)
    )
    return [value for value in values if len(value) >= _SHORTEST]


def refuse_secrets(study: Study, folder: Path, files: Iterable[Path]) -> None:
    """Stop at the first line that seems to hold a credential. The message does not repeat it."""
    known = _known_secrets(study)
    for file in files:
        text = (folder / file).read_text(encoding="utf-8", errors="replace")
        for number, line in enumerate(text.splitlines(), 1):
            if _CREDENTIAL.search(line) or any(secret in line for secret in known):
                raise UserError(
                    f"The artifact's {file}, line {number}, would hold what looks like a key or a "
                    "password, so nothing was exported. Take it out and run the study again, or "
                    "add --with-secrets."
                )


def files_with_local_paths(folder: Path) -> list[Path]:
    """Return the files that name the home or the working folder, which may tell who wrote them."""
    local = [os.fsencode(path) + b"/" for path in (Path.home(), Path.cwd()) if path.name]
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return [f.relative_to(folder) for f in files if any(map(f.read_bytes().__contains__, local))]
