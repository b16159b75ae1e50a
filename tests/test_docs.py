"""The documentation's examples run, and its links and names exist."""

import re
import shlex
from pathlib import Path
from typing import get_args

import pytest

from wenliu.schemas.errors import Reason
from wenliu.workers.web.refusals import HttpReason

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("model_repo/*/README.md")]


def read(name):
    return (ROOT / name).read_text("utf-8")


def test_the_python_examples_run(embedded, deploy, monkeypatch):
    deployment = deploy(embedded)
    deployment.start_worker()
    monkeypatch.setenv("WENLIU_TOPIC_PREFIX", deployment.prefix)
    examples = re.findall(r"```python\n(.*?)```", read("docs/clients.md"), re.DOTALL)
    for example in examples:
        assert "assert" in example
        exec(example.replace("127.0.0.1:9092", embedded.address), {})
    assert len(examples) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    links = re.findall(r'(?:\]\(|src=")(?!https?:|#)([^)#"]+)', page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_chinese_readme_has_the_english_ones_commands():
    def commands(name):
        lines = "".join(re.findall(r"```sh\n(.*?)```", read(name), re.DOTALL)).splitlines()
        return [shlex.split(line, comments=True) for line in lines]

    assert commands("README.zh.md") == commands("README.md") != []


def test_every_reason_and_metric_is_documented():
    assert [name for name in get_args(Reason) if name not in read("docs/messages.md")] == []
    assert [name for name in get_args(HttpReason) if name not in read("docs/http.md")] == []
    metrics = re.findall(r'"(wenliu_\w+)"', read("workers/metrics.py") + read("workers/drift.py"))
    assert [name for name in metrics if name not in read("docs/operations.md")] == []
