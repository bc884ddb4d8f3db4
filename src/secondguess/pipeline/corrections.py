"""Set aside stored work that an earlier release computed wrongly, and no other.

Only some models were affected, and which ones shows only in their files. So keys cannot say it.
Work without a verdict beside it is from an earlier release, and is examined once. If it is wrong,
its key is replaced from then on, so that all that follows is computed again. Nothing is deleted.
"""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from secondguess.backends.texts import ends_text_with_newline
from secondguess.config.specs import ModelSpec
from secondguess.errors import UserError
from secondguess.pipeline.work import WORK, record_of
from secondguess.storage import store
from secondguess.storage.fingerprints import files_fingerprint
from secondguess.storage.keys import key
from secondguess.storage.shards import read_verdict, write_verdict


def current_key(place: str, model: ModelSpec, role: str, output: str) -> str:
    """Return the key that names a folder of shards or a file under `WORK`, or its replacement.

    `output` is what the model wrote there: "answers", or the name of a signal or a label.
    """
    path, record = Path(WORK, place), record_of(model)
    name, is_wrong = path.name.removesuffix(".parquet"), read_verdict(path)
    if is_wrong is None and path.exists():
        if output == "answers":
            is_wrong = model.is_local and lost_text(path, model, record)
        elif output == "statement":
            is_wrong = has_closing_tokens(model, record)
        else:
            is_wrong = role in {"nli", "similarity"} and doubled_separator(model, record)
        if is_wrong is not None:  # None means that the model's files are not at hand to tell.
            write_verdict(path, is_wrong)
    return _replacement(name) if is_wrong else name


def model_code(folder: Path, fingerprint: str) -> str:
    """Digest a model's Python files, or return "" for those that it had under an earlier release.

    That release left them out of its keys. So they are noted once, and its work is kept until they
    change.
    """
    code = files_fingerprint(folder.glob("*.py"))
    record = Path(record_of(ModelSpec(source="", fingerprint=fingerprint, trust_remote_code=True)))
    if not record.exists():
        return code
    if not (noted := record.with_suffix(".code.json")).exists():
        store.write_json(noted, {"code": code})
    return "" if store.read_json(noted)["code"] == code else code


def _replacement(name: str) -> str:
    return key(name.rpartition("_")[0], name, "corrected")


def _folder_of(model: ModelSpec, record: str) -> Path | None:
    from secondguess.models.hub import locate  # planning a new study needs no Hub library

    try:
        return Path(locate(model, "" if model.fingerprint else store.read_json(record)["revision"]))
    except (UserError, FileNotFoundError):
        return None


def _settings(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes())) if file.exists() else {}


def doubled_separator(model: ModelSpec, record: str) -> bool | None:
    """Tell whether a helper has the first DeBERTa's tokenizer, whose pairs had a [SEP] too many."""
    if (folder := _folder_of(model, record)) is None:
        return True if re.search(r"deberta(?!.?v[23])", model.source.lower()) else None
    if named := _settings(folder / "tokenizer_config.json").get("tokenizer_class"):
        return named in {"DebertaTokenizer", "DebertaTokenizerFast"}
    return _settings(folder / "config.json").get("model_type") == "deberta"


@cache
def _closing_tokens(folder: Path) -> frozenset[int]:
    """Return a base model's tokens of text and a new line."""
    from tokenizers import Tokenizer, decoders, models

    has_template = _settings(folder / "tokenizer_config.json").get("chat_template")
    if has_template or any(folder.glob("chat_template.*")):
        return frozenset()
    if (folder / "tokenizer.json").exists():
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    elif (folder / "vocab.json").exists():
        tokenizer = Tokenizer(models.BPE(_settings(folder / "vocab.json"), []))
        tokenizer.decoder = decoders.ByteLevel()
    else:  # SentencePiece, whose new line is a token of its own
        return frozenset()
    pieces = tokenizer.decode_batch([[token] for token in range(tokenizer.get_vocab_size())])
    return frozenset(token for token, piece in enumerate(pieces) if ends_text_with_newline(piece))


def has_closing_tokens(model: ModelSpec, record: str) -> bool | None:
    folder = _folder_of(model, record)
    return None if folder is None else bool(_closing_tokens(folder))


def lost_text(place: Path, model: ModelSpec, record: str) -> bool | None:
    """Tell whether an answer lost the text before its new line. If so, keep the other rows."""
    if (folder := _folder_of(model, record)) is None:
        return None
    if not (closing := _closing_tokens(folder)):
        return False

    def whole_rows(shard: Path) -> list[bool]:
        rows = store.read_column([shard], "answers")
        return [all(answer["stop_token"] not in closing for answer in row) for row in rows]

    whole = {shard: whole_rows(shard) for shard in sorted(place.glob("*/*.parquet"))}
    if all(map(all, whole.values())):
        return False
    replacement = place.with_name(_replacement(place.name))
    for number, (shard, rows) in enumerate(whole.items()):
        if any(rows):
            kept = store.read_table(shard).filter(rows)
            store.write_table(replacement / f"kept/{number}.parquet", kept)
    return True
