"""What release 0.1.0 wrote still opens. Its own code made `0.1.0/`, so never regenerate it."""

import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from wenliu import Wenliu
from wenliu.formats.codec import decode_fields, make_request, parse_output, to_dead_letter
from wenliu.schemas.messages import Request, Result
from wenliu.settings import ModelSettings

STORED = Path(__file__).with_name("0.1.0")
META = {"shop": "北京", "order": [2**62, 1.5, None]}

each_format = pytest.mark.parametrize("suffix", ["msgpack", "json"])


def approximately(value):
    if isinstance(value, dict):
        return {key: approximately(each) for key, each in value.items()}
    if isinstance(value, list):
        return [approximately(each) for each in value]
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


@each_format
@pytest.mark.parametrize("declared", [True, False])
def test_a_request_opens(suffix, declared):
    value = (STORED / f"request.{suffix}").read_bytes()
    fields = decode_fields(value, f"application/{suffix}" if declared else None)
    assert make_request(fields, "default") == Request(
        text="今天的天汽很好", id="r1", tasks=["sentiment", "typo"], lang="zh", meta=META
    )


@each_format
@pytest.mark.parametrize("task", ["sentiment", "typo"])
def test_a_result_opens_whole(suffix, task):
    result = TypeAdapter(Result).validate_python(
        parse_output((STORED / f"{task}.{suffix}").read_bytes())
    )
    assert result == json.loads((STORED / f"{task}.json").read_bytes())
    assert (result["id"], result["task"], result["meta"]) == ("r1", task, META)


@each_format
def test_a_dead_letter_opens_whole(suffix):
    letter = to_dead_letter(parse_output((STORED / f"dead-letter.{suffix}").read_bytes()))
    written = json.loads((STORED / "dead-letter.json").read_bytes())
    assert letter.model_dump(include=set(written)) == written | {"value": b"\xff\xfe bad"}


@pytest.mark.parametrize(
    ("stage", "tasks", "options"),
    [("fast", None, {}), ("verified", "typo", {"verify_typos": True, "typo_threshold": 0})],
)
def test_exported_models_give_the_answers_that_they_gave(stage, tasks, options):
    answers = json.loads((STORED / "answers.json").read_bytes())[stage]
    with Wenliu(models=ModelSettings(model_repo=STORED / "models", **options)) as wenliu:
        assert wenliu.analyze(answers, tasks) == approximately(list(answers.values()))
