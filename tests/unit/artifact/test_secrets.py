"""No credential or server's address reaches an artifact unasked."""

from pathlib import Path

import pytest

from secondguess import UserError
from secondguess.artifact.secrets import WITHHELD_URL, refuse_secrets, without_secrets
from secondguess.config import parse_study

SERVER = {"url": "http://127.0.0.1:8080/v1", "key_env": "OUR_SERVER"}
STUDY = parse_study({"name": "x", "models": {"name": "m", "endpoint": SERVER}, "datasets": "nq"})


def test_addresses_and_credentials_of_requests_are_withheld_and_settings_stay():
    body = {"top_k": 5, "effort": "low", "api_key": "k1", "auth": {"bearer": "k2"}}
    config = {
        "models": [{"Endpoint": SERVER["url"]}, {"endpoint": SERVER | {"extra_body": body}}],
        "claims": {"judge": {"endpoint": SERVER["url"]}},
    }
    kept = {"top_k": 5, "effort": "low", "api_key": "withheld", "auth": {"bearer": "withheld"}}
    assert without_secrets(config) == {
        "models": [
            {"Endpoint": WITHHELD_URL},
            {"endpoint": {"url": WITHHELD_URL, "key_env": "OUR_SERVER", "extra_body": kept}},
        ],
        "claims": {"judge": {"endpoint": WITHHELD_URL}},
    }


@pytest.mark.parametrize(
    "line",
    [
        f"login('hf_{'a' * 30}')",
        f"client = OpenAI(api_key='sk-{'b' * 20}')",
        "API_KEY = 'abcdef123456'",
        "password: abcdef123456",
        "- git+https://me:word@example.org/repository",
        "headers = {'Bearer': 'our-own-value'}",
    ],
)
def test_a_credential_stops_the_export_and_is_not_repeated(line, tmp_path, monkeypatch):
    monkeypatch.setenv("OUR_SERVER", "our-own-value")
    (tmp_path / "mine.py").write_text(f"import os\n{line}\n")
    with pytest.raises(UserError, match="mine.py, line 2") as error:
        refuse_secrets(STUDY, tmp_path, [Path("mine.py")])
    assert line[-12:-2] not in str(error.value)


def test_code_that_only_speaks_of_credentials_passes(tmp_path):
    lines = ["api_key = os.environ['OUR_SERVER']", "max_new_tokens: 12345678", "@detector"]
    (tmp_path / "mine.py").write_text("\n".join([*lines, "task-specific-and-long-name = 1"]))
    assert refuse_secrets(STUDY, tmp_path, [Path("mine.py")]) is None
