"""Set aside stored work that an earlier release computed wrongly, and no other.

Only some models were affected, and which ones shows only in their files. So keys cannot say it.
Work without a verdict beside it is from an earlier release, and is examined once. If it is wrong,
its key is replaced from then on, so that all that follows is computed again. Nothing is deleted.
"""

import re
from pathlib import Path

from secondguess.config.specs import ModelSpec
from secondguess.errors import UserError
from secondguess.pipeline.faults import Faults, faults_of, settings_in
from secondguess.pipeline.work import WORK, record_of
from secondguess.records import Generation, Question
from secondguess.storage import store
from secondguess.storage.fingerprints import files_fingerprint
from secondguess.storage.keys import key
from secondguess.storage.shards import generation_basis, read_verdict, write_verdict


def current_key(place: str, model: ModelSpec, role: str, output: str) -> str:
    """Return the key that names a folder of shards or a file under `WORK`, or its replacement.

    `output` is what the model wrote there: "answers", or the name of a signal or a label.
    """
    path, record = Path(WORK, place), record_of(model)
    name, is_wrong = path.name.removesuffix(".parquet"), read_verdict(path)
    if is_wrong is None and path.exists():
        if output == "answers":
            is_wrong = has_wrong_answers(path, model, record)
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


def doubled_separator(model: ModelSpec, record: str) -> bool | None:
    """Tell whether a helper has the first DeBERTa's tokenizer, whose pairs had a [SEP] too many."""
    if (folder := _folder_of(model, record)) is None:
        return True if re.search(r"deberta(?!.?v[23])", model.source.lower()) else None
    if named := settings_in(folder / "tokenizer_config.json").get("tokenizer_class"):
        return named in {"DebertaTokenizer", "DebertaTokenizerFast"}
    return settings_in(folder / "config.json").get("model_type") == "deberta"


def has_closing_tokens(model: ModelSpec, record: str) -> bool | None:
    folder = _folder_of(model, record)
    return None if folder is None else bool(faults_of(folder).closing)


def has_wrong_answers(place: Path, model: ModelSpec, record: str) -> bool | None:
    """Tell whether any stored answer is wrong. If so, keep the rows of the other questions."""
    faults = Faults()
    if model.is_local:
        if (folder := _folder_of(model, record)) is None:
            return None
        faults = faults_of(folder)

    def whole_rows(shard: Path) -> list[bool]:
        rows = store.read_records(Generation, [shard])
        bases = store.read_column([shard], "basis")
        return [
            # The basis of an answer that was given has more than its question in it.
            not faults.spoil(
                g, basis != generation_basis(Question(g.id, g.question, [], g.context))
            )
            for g, basis in zip(rows, bases, strict=True)
        ]

    whole = {shard: whole_rows(shard) for shard in sorted(place.glob("*/*.parquet"))}
    if all(map(all, whole.values())):
        return False
    replacement = place.with_name(_replacement(place.name))
    for number, (shard, rows) in enumerate(whole.items()):
        if any(rows):
            kept = store.read_table(shard).filter(rows)
            store.write_table(replacement / f"kept/{number}.parquet", kept)
    return True
