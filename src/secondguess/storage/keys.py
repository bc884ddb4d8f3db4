"""Give settings short, stable names, so that a path says what determines its content."""

import hashlib
import json
import re


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def key(hint: str, *parts: object) -> str:
    """Return a file name that is safe in any shell: a hint for people, and a digest of `parts`."""
    return f"{re.sub(r'[^A-Za-z0-9.]+', '-', hint).strip('-.')[-40:] or 'x'}_{digest(*parts)}"
