"""Make one shard of claims, or of the requests that an extractor or a judge gets."""

from collections.abc import Iterator, Mapping

from secondguess.claims import requests as consulting
from secondguess.claims.splitting import split
from secondguess.config.specs import ConsultSpec, SplitSpec
from secondguess.records import Claims, Generation, Question
from secondguess.storage import store

Files = Mapping[str, store.File]  # questions and answers, and perhaps replies or claims


def _answered(files: Files) -> Iterator[tuple[Question, Generation]]:
    questions = store.read_records(Question, [files["questions"]])
    return zip(questions, store.read_records(Generation, [files["answers"]]), strict=True)


def split_shard(spec: SplitSpec, files: Files) -> list[Claims]:
    replies = consulting.read_replies([files["replies"]] if "replies" in files else [])
    return [split(spec, question, found, replies) for question, found in _answered(files)]


def requests_of(spec: ConsultSpec, files: Files) -> list[Question]:
    claims = store.read_records(Claims, [files["claims"]] if "claims" in files else [])
    return [
        request
        for question, found in _answered(files)
        for request in consulting.requests(spec, question, found, next(claims, None))
    ]
