"""Which changes to a study void its calibration. tests/workflow/test_checker.py edits files."""

import pytest
from builders import resolved

from secondguess.checker.changes import Deployment

SERVER = {"url": "http://127.0.0.1:1/v1"}


def study(endpoint=SERVER, **keys):
    models = [{"name": "served", "endpoint": endpoint}]
    return resolved({"name": "s", "models": models, "datasets": ["nq"], "detectors": "msp"} | keys)


def changes(now):
    then = study()
    provenance = {"config": then.as_config(), "data": {"nq": then.settings["nq"].as_config()}}
    used = Deployment(now, now.models[0], now.datasets[0], now.detectors[0], "answer", "rouge")
    return used.changes(provenance)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"endpoint": {"url": "http://127.0.0.1:2/v1"}}, ["endpoint.url"]),
        ({"endpoint": SERVER | {"extra_body": {"min_p": 0.1}}}, ["endpoint.extra_body"]),
        ({"labels": [{"name": "rouge", "method": "exact"}]}, ["label.method"]),
        ({"datasets": [{"name": "nq", "source": "sciq"}]}, ["dataset.source"]),
        ({"sampling": {"temperature": 0.9}}, ["sampling.temperature"]),
        ({"endpoint": SERVER | {"concurrency": 1, "timeout": 5, "key_env": "OTHER"}}, []),
        ({"detectors": ["msp", "ppl"], "labels": ["rouge"], "shard_size": 9, "limit": 50}, []),
    ],
)
def test_only_what_the_calibration_rests_on_counts(keys, expected):
    assert changes(study(**keys)) == expected
