"""From a site's settings and a job's demand to a request."""

import os

import pytest

from secondguess.cluster.cards import gigabytes_of
from secondguess.cluster.partitions import parse_nodes
from secondguess.cluster.site import Site, sbatch_options
from secondguess.config.specs import ModelSpec
from secondguess.doctor import scheduler
from secondguess.errors import UserError
from secondguess.pipeline.cost import Demand

NODES = parse_nodes(
    "CLUSTER: one\n"
    "cpu*|up|infinite|128000|(null)\n"
    "gpu|up|1-12:00:00|256000|gpu:v100:4(S:0-1)\n"
    "gpu|up|1-12:00:00|256000|gpu:l4:1,shard:l4:8\n"
    "gpu|up|1-12:00:00|512000|gpu:a100-80gb:4(S:0,2),gpu:h200:2\n"
    "big|up|30:00|20000|gpu:h100:8\n"
    "plain|down|2:00:00|64000|gpu:2\n"
)


@pytest.fixture
def site(monkeypatch):
    def made(**settings):
        for name in [name for name in os.environ if name.startswith("SECONDGUESS")]:
            monkeypatch.delenv(name)
        for name, value in settings.items():
            monkeypatch.setenv(f"SECONDGUESS_{name.upper()}", value)
        return Site.from_environment()

    return made


def demand(tokens=1e6, on_gpu=True, **options):
    return Demand(
        ModelSpec(source="model", **{"dtype": "auto"} | options), 250, tokens, has_gpu=on_gpu
    )


def cards(site, parameters, **options):
    asked = sbatch_options(site.request(demand(**options), parameters, NODES))
    return [option for option in asked if "gpu" in option.partition("=")[0] or "gres" in option]


def test_sinfos_listing():
    assert [node.minutes for node in NODES] == [None, 2160, 2160, 2160, 30, 120]
    assert [node.gpus for node in NODES[:4]] == [
        {},
        {"v100": 4},
        {"l4": 1},
        {"a100-80gb": 4, "h200": 2},
    ]
    assert (NODES[-1].gpus, NODES[-1].is_up, NODES[0].partition) == ({"": 2}, False, "cpu")


def test_a_cards_name_tells_its_least_memory():
    expected = {"A100": 40, "a100_80g": 80, "nvidia_a10": 22, "l40s": 45, "a100_1g.5gb": 5}
    expected |= {"tesla_v100-32gb": 0, "gh200": 95, "tesla": None}
    assert {name: gigabytes_of(name) for name in expected} == expected


def test_a_job_asks_for_the_smallest_card_that_its_model_fits(site):
    mixed = site(partition="gpu")
    assert cards(mixed, 4e8) == cards(mixed, 8e9) == ["--gpus=l4:1"]  # never the V100
    assert cards(mixed, 8e9, dtype="float32") == ["--gpus-per-node=a100-80gb:1"]
    assert cards(mixed, 14e9, gpus=2) == ["--gpus-per-node=a100-80gb:2"]  # no node has two L4
    assert cards(mixed, 70e9) == ["--gpus=h200:1"]
    assert cards(site(partition="big"), 14e9) == ["--gpus=1"]
    assert cards(site(partition="gpu", constraint="new"), 14e9) == ["--gpus=1"]
    stated = site(gpu_type="small = 16GB, large=48")
    assert [cards(stated, size) for size in (3e9, 8e9)] == [["--gpus=small:1"], ["--gpus=large:1"]]
    assert cards(stated, 3e9, on_gpu=False) == []


@pytest.mark.parametrize(
    ("gres", "expected"),
    [
        ("gpu", ["--gres=gpu:2"]),
        ("GPU:1", ["--gres=gpu:2"]),
        ("gpu:a100:1", ["--gres=gpu:a100:2"]),
        ("gpu:a100-80gb", ["--gpus-per-node=a100-80gb:2"]),
        ("scratch:10", ["--gres=scratch:10", "--gpus=2"]),
        ("gpu:a40, scratch:10", ["--gres=scratch:10", "--gpus-per-node=a40:2"]),
    ],
)
def test_gres_follows_the_models_gpus(site, gres, expected):
    assert cards(site(gres=gres), 1e9, gpus=2) == expected


@pytest.mark.parametrize(
    "setting", [{"cpus": "four"}, {"gpu_type": "a100; touch x"}, {"gres": "a:1,b:1"}]
)
def test_a_faulty_setting_is_named(site, setting):
    with pytest.raises(UserError, match=f"SECONDGUESS_{next(iter(setting)).upper()}"):
        site(**setting)


def test_memory_and_time_follow_the_model_and_double_up_to_the_partitions_limits(site):
    # 28 GB of weights, 5 GB beside and 2 MB a question. 480 s, 280 s to load, and twice 933 s.
    assert demand().amounts(14e9, 1) == {"mem_mb": 33_500, "runtime": 44}
    assert demand(dtype="float32").amounts(14e9, 1)["mem_mb"] == 61_500
    assert demand(on_gpu=False).amounts(14e9, 1)["mem_mb"] == 69_500
    for partition, expected in (("gpu", (134_000, 176)), ("big", (20_000, 30))):
        request = site(partition=partition).request(demand(), 14e9, NODES, attempt=3)
        assert (request["mem_mb"], request["runtime"]) == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "No node of cpu has 1 GPU(s). Set SECONDGUESS_PARTITION to one of: big, gpu, plain."),
        ({"partition": "plain"}, "The partition is down"),
        ({"partition": "gpu", "gpu_type": "a100-80g"}, "Did you mean 'a100-80gb'?"),
        ({"partition": "big"}, "may take 44 minutes, and the partition's time limit is 30"),
        ({"partition": "big"}, "may need 33500 MB of memory"),
        ({"partition": "gpu", "gpu_type": "l4=22"}, "needs 33 GB on each card"),
    ],
)
def test_what_the_partition_cannot_grant(site, monkeypatch, settings, message):
    monkeypatch.setattr(scheduler, "_check_requests", lambda *_: "granted")
    findings = scheduler.check_scheduler(site(**settings), NODES, [(demand(), 14e9)])
    assert any(message in finding.text and finding.is_fault for finding in findings)
