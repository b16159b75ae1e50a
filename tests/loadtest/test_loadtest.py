"""The load test's audit, search and reports."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

import pytest

from support.background import eventually
from support.rules import POISON
from support.worker import wenliu
from wenliu.loadtest import texts
from wenliu.loadtest.audit import Audit
from wenliu.loadtest.driver import next_rate
from wenliu.loadtest.report import Report


def one_run():
    audit = Audit(rate=1, messages=1, tasks=1)
    audit.arrived([0], [0], now=0.01)
    return audit.summary()


def test_the_audit_tells_lost_from_duplicated_and_dead_lettered():
    audit = Audit(rate=10, messages=5, tasks=2)
    audit.sent_at[:] = audit.due
    audit.arrived([0, 1, 0, 0, 0, 2], [0, 0, 1, 1, 2, 3], now=0.5)
    audit.arrived([1, 1], [1, 0], now=1.1)
    summary = audit.summary()
    counts = summary.answered, summary.lost, summary.duplicated, summary.dead_lettered
    assert counts == (2, 2, 2, 1)
    assert (summary.p50_ms, summary.max_ms, summary.generator_limited) == (750, 1000, False)


def test_a_late_sender_counts_against_latency_and_is_reported():
    audit = Audit(rate=1, messages=1, tasks=1)
    audit.sent_at[:] = 2
    audit.arrived([0], [0], now=2.001)
    report = Report("", [], "", 100, [audit.summary()])
    assert (report.best.max_ms, report.passed) == (2001, False)
    assert "the generator itself sent late" in report.verdict()


def test_the_search_ends_within_a_tenth_of_the_highest_rate():
    runs, rate = [], 100
    while rate:
        runs.append(replace(one_run(), rate=rate, p99_ms=10 if rate <= 1234 else 500))
        rate = next_rate(runs, max_p99_ms=100)
    assert 1234 / 1.1 <= Report("", [], "", 100, runs).best.rate <= 1234


def test_names_stay_text_on_the_page():
    page = Report("<b>", ["<i>"], "<script>.txt", None, [one_run()]).as_html()
    assert "&lt;script&gt;.txt" in page
    assert not any(tag in page for tag in ("<script>", "<b>", "<i>"))


def test_the_page_has_its_date_and_target_and_a_title_for_each_chart():
    runs = [one_run(), replace(one_run(), rate=2, p99_ms=None)]
    started = datetime(2027, 1, 2, 3, 4, tzinfo=UTC)
    page = Report("", [], "", 250, runs, started=started).as_html()
    assert "2027-01-02 03:04 UTC" in page
    assert len(set(re.findall("<figcaption>(.*?)<", page))) == page.count("<svg") == 4
    assert page.count(">target<") == 2
    assert not re.search("<script|<link|src=|@import", page)


def test_built_in_texts_are_varied_and_skewed():
    sample = list(islice(texts.mixed(), 2000))
    lengths = sorted(map(len, sample))
    assert len(set(sample)) > 1900
    assert lengths[-20] > 5 * lengths[1000]


@pytest.mark.parametrize("output_format", ["msgpack", "json"])
def test_it_audits_a_deployment_amid_other_traffic(embedded, deploy, tmp_path, output_format):
    deployment = deploy(embedded)
    deployment.start_worker(output_format=output_format).ready()
    file, report = tmp_path / "texts.txt", tmp_path / "report.json"
    file.write_text("很好\n" * 49 + POISON)
    with deployment.under_load():
        deployment.produce(b"\xff")
        options = "--rate=50", "--duration=2", f"--json={report}", "--max-p99=0.001"
        ended = deployment.command("loadtest", file, *options)
    figures = json.loads(report.read_text())
    assert [figures[n] for n in ("sent", "lost", "duplicated", "dead_lettered")] == [100, 0, 0, 2]
    assert figures["models"] == {"sentiment_zh": [1]}
    assert (ended.returncode, "Failed to hold 50" in ended.stdout) == (1, True)


def test_it_fails_when_messages_go_unanswered(embedded, deploy):
    deployment = deploy(embedded)
    worker = deployment.start_worker().ready()
    with ThreadPoolExecutor(1) as background:
        running = background.submit(deployment.command, "loadtest", "--duration=4", "--timeout=3")
        eventually(lambda: worker.metric("wenliu_messages_total") > 10)
        worker.kill()
        ended = running.result()
    assert (ended.returncode, "messages were lost" in ended.stdout) == (1, True)


def test_without_brokers_it_starts_a_deployment(rules_repository, tmp_path):
    page = tmp_path / "report.html"
    ended = wenliu("loadtest", "--duration=1", f"--html={page}", model_repo=rules_repository)
    assert (ended.returncode, "lost none" in ended.stdout) == (0, True)
    assert page.read_text("utf-8").count("<svg") == 3
    assert "sentiment_zh version 1" in page.read_text("utf-8")
