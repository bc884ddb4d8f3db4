"""The lines that deploy a verdict ask as the study did."""

from types import SimpleNamespace

from secondguess.report.deployment import deploying_lines


def test_a_study_with_images_is_deployed_with_one():
    datasets = [{"name": "shapes", "columns": {"image": True}}, {"name": "faq", "columns": {}}]
    record = {"config": {"models": [{"name": "m"}], "datasets": datasets}, "data": {}}
    metadata = SimpleNamespace(places=[], unlabelled=[], claim_pairs=[], detectors=[])
    seeing, blind = (
        deploying_lines(metadata, record, "s.yaml", ("m", d["name"])) for d in datasets
    )
    assert '{"question": "Your question", "image": "picture.png"}' in seeing
    assert 'checker.ask("Your question")' in blind
