"""Artifacts survive failed writes, say when they are damaged, and are never computed twice."""

import errno
import os
import resource
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from builders import answer, generation

from secondguess.errors import UserError
from secondguess.records import Claim, Clusters, Generation, Origin, Question
from secondguess.storage import store
from secondguess.storage.shards import ShardFolder, read_signal, signal_basis

FOUND = generation([answer("a", [0.5, 0.1], stop=None), answer("", [])], [1, 0])


def test_a_record_comes_back_whole(tmp_path):
    store.write_records(tmp_path / "a.parquet", [FOUND])
    [read] = store.read_records(Generation, [tmp_path / "a.parquet"])
    assert store.encode(read) == store.encode(FOUND)
    assert read.last_states.products.shape == (3, 2, 2)


def test_missing_and_empty_values_stay_in_their_own_rows(tmp_path):
    claims = [Claim("x", [[0, 1], [2, 3]], True), Claim("y", [], None), Claim("z", [[4, 5]], False)]
    questions = [
        Question("1", "a", [], samples=None, claims=claims[:2]),
        Question("2", "b", ["r", "s"], answer="", samples=[], quality=0.0),
        Question("3", "c", ["t"], samples=["u", "v"], claims=claims[2:]),
    ]
    for count in range(4):
        store.write_records(tmp_path / "a.parquet", questions[:count])
        assert [*store.read_records(Question, [tmp_path / "a.parquet"])] == questions[:count]


def test_names_in_a_csv_file_stay_as_typed(tmp_path):
    frame = pd.DataFrame({"dataset": ["007", "NA"], "value": [0.5, np.nan]})
    store.write_frame(tmp_path / "a.csv", frame)
    pd.testing.assert_frame_equal(store.read_frame(tmp_path / "a.csv"), frame)


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "a.parquet"
    store.write_records(path, [Question("old", "", [])])
    large = [Question(str(i), np.random.default_rng(i).bytes(200).hex(), []) for i in range(500)]
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))  # as a full quota would
    try:
        with pytest.raises(UserError, match="Could not write.*Free some disk space"):
            store.write_records(path, large)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(tmp_path.iterdir()) == [path]
    assert next(store.read_records(Question, [path])).id == "old"


@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.json"])
@pytest.mark.parametrize("kept", [0, -5])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    path, is_json = tmp_path / name, name.endswith("json")
    if is_json:
        store.write_json(path, {"a": 1})
    else:
        store.write_frame(path, pd.DataFrame({"a": [0.123456789]}))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match=f"{name} is damaged or incomplete. Delete that file"):
        (store.read_json if is_json else store.read_frame)(path)


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(store, "FORMAT_VERSION", 2)
        store.write_records(tmp_path / "a.parquet", [FOUND])
    with pytest.raises(UserError, match="format 2.*Upgrade"):
        store.read_table(tmp_path / "a.parquet")


def fill(path, bases, revision="r"):
    computed = []

    def compute(indices):
        computed.extend(bases[i] for i in indices)
        return [Clusters(np.array([len(bases[i])])) for i in indices], Origin(
            revision, "", "", "", 1, 1
        )

    ShardFolder(path.parents[1]).fill(path, bases, revision, compute)
    assert [c.of_answer[0] for c in store.read_records(Clusters, [path])] == list(map(len, bases))
    return computed


def test_rows_are_reused_unless_their_shard_is_damaged_or_of_another_revision(tmp_path):
    assert fill(tmp_path / "s/q/0-2.parquet", ["a", "bb"]) == ["a", "bb"]
    assert fill(tmp_path / "s/other/0-3.parquet", ["ccc", "bb", "a"]) == ["ccc"]
    (tmp_path / "s/other/0-3.parquet").write_bytes(b"PAR1")
    assert fill(tmp_path / "s/q/0-3.parquet", ["a", "bb", "ccc"]) == ["ccc"]
    assert fill(tmp_path / "s/q/0-1.parquet", ["a"], revision="newer") == ["a"]
    assert fill(tmp_path / "settings/q/0-1.parquet", ["a"]) == ["a"]


def test_a_field_survives_behind_a_row_that_was_stored_without_it(tmp_path):
    origin, folder = Origin("r", "", "", "", 1, 1), tmp_path / "s"
    old = store.encode(FOUND) | {"basis": "old", "origin": store.encode(origin)}
    del old["status"]
    store.write_rows(folder / "q/0-1.parquet", [old])
    path, new = folder / "q/0-2.parquet", replace(FOUND, status="declined")
    ShardFolder(folder).fill(path, ["old", "new"], "r", lambda _: ([new], origin))
    assert [found.status for found in store.read_records(Generation, [path])] == ["", "declined"]


def test_only_a_shard_that_reuses_rows_says_so(tmp_path, caplog):
    with caplog.at_level("INFO"):
        fill(tmp_path / "s/q/0-1.parquet", ["a"])
        fill(tmp_path / "s/q/0-2.parquet", ["a", "bb"])
    assert caplog.messages == ["1 of 2 questions are already done."]


def test_a_signal_of_other_answers_is_never_scored(tmp_path):
    path = tmp_path / "s/q/0-1.parquet"
    fill(path, [signal_basis(FOUND)])
    assert len(read_signal(Clusters, path, [FOUND])) == 1
    with pytest.raises(UserError, match="sampled anew. Delete that file"):
        read_signal(Clusters, path, [generation(FOUND.answers, [0, 1])])


@pytest.mark.parametrize("number", [errno.EACCES, errno.ESTALE])
def test_a_disks_error_is_named_and_nothing_is_computed_again(tmp_path, monkeypatch, number):
    fill(tmp_path / "s/q/0-1.parquet", ["a"])

    def refuse(*_, **__):
        raise OSError(number, "from the disk")

    monkeypatch.setattr(store.pq, "ParquetFile", refuse)
    with pytest.raises(UserError, match=f"Could not read .*0-1.parquet: {os.strerror(number)}"):
        fill(tmp_path / "s/q/0-2.parquet", ["a", "bb"])
