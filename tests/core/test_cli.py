"""The command line, as a process."""

import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from support.worker import wenliu
from wenliu.cli import app
from wenliu.local.processes import free_port


def test_analyze_keeps_order_names_bad_lines_and_goes_on(rules_repository):
    lines = ["很好", '{"text": "很差", "id": "x", "meta": {"a": 1}}', '{"text": ', "", "有毒", "差"]
    ended = wenliu("analyze", "-", stdin="\n".join(lines), model_repo=rules_repository)
    results = [json.loads(line) for line in ended.stdout.splitlines()]
    assert [(r["id"], r["label"], r.get("meta")) for r in results] == [
        (1, "positive", None),
        ("x", "negative", {"a": 1}),
        (6, "negative", None),
    ]
    assert [line.split(": ")[1] for line in ended.stderr.splitlines()] == ["-, line 3", "-, line 5"]
    assert ended.returncode == 1


def test_analyze_answers_a_pipe_that_stays_open(rules_repository):
    command = [sys.executable, "-m", "wenliu", "analyze", "-", "--model-repo", rules_repository]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for text, label in ("好", "positive"), ("差", "negative"):
            process.stdin.write(f"{text}\n".encode())
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["label"] == label
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["analyze"], "Give a FILE"),
        (["analyze", "--text=好", "--triton=http://x"], "--triton (WENLIU_TRITON)"),
        (["analyze", "--text=好", f"--triton=127.0.0.1:{free_port()}"], "UNAVAILABLE"),
        (["send", "--text=好", f"--brokers=127.0.0.1:{free_port()}"], "Cannot connect to Kafka"),
        (["worker", "--sasl-username=me"], "SASL needs a mechanism"),
    ],
    ids=range(5),
)
def test_a_mistake_gets_one_line_that_names_it(arguments, cause):
    ended = wenliu(*arguments)
    (line,) = ended.stderr.splitlines()
    assert (ended.returncode, line.startswith("error: "), cause in line) == (1, True, True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the report of GNU's OpenMP")
def test_torchs_idle_threads_do_not_spin(rules_repository, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    monkeypatch.setenv("OMP_DISPLAY_ENV", "VERBOSE")
    ended = wenliu("analyze", "--text=好", model_repo=rules_repository)
    # As GNU's OpenMP reports it, or LLVM's.
    assert re.search("GOMP_SPINCOUNT = '0'|KMP_BLOCKTIME='0", ended.stderr)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "wenliu", "--help"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"torch", "faust", "grpc", "rjieba", "numpy"})


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's full device")
def test_a_full_disk_gets_one_line(rules_triton):
    command = [sys.executable, "-m", "wenliu", "analyze", "--text=好"]
    with Path("/dev/full").open("wb") as full:
        ended = subprocess.run(
            [*command, f"--triton={rules_triton.address}"], stdout=full, stderr=subprocess.PIPE
        )
    assert (ended.returncode, ended.stderr) == (1, b"error: No space left on device.\n")


def test_there_is_a_version_a_short_help_option_and_shell_completion():
    def output(*arguments, **environment):
        return CliRunner().invoke(app, arguments, env=environment, prog_name="wenliu").stdout

    assert output("--version") == f"wenliu {version('wenliu')}\n"
    assert "--output" in output("analyze", "-h")
    typed = {"COMP_WORDS": "wenliu ana", "COMP_CWORD": "1"}
    assert output(_WENLIU_COMPLETE="complete_bash", **typed).split() == ["analyze"]
