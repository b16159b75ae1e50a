"""What the engines must not take from their surroundings."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from support.worker import environment
from wenliu import Wenliu


def test_calls_to_triton_pass_a_proxy_by(rules_triton, monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for name in ("https_proxy", "http_proxy", "grpc_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{refusing.getsockname()[1]}")
        for name in ("no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        with Wenliu(triton=rules_triton.address) as wenliu:
            assert wenliu.analyze("很差")[0]["sentiment"]["label"] == "negative"


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_models_run_on_one_thread_and_the_program_keeps_its_own_count(
    rules_repository, three_threads, monkeypatch
):
    counts, convert = set(), torch.from_numpy
    monkeypatch.setattr(
        torch, "from_numpy", lambda array: counts.add(torch.get_num_threads()) or convert(array)
    )
    with Wenliu(model_repo=rules_repository) as wenliu, ThreadPoolExecutor(1) as new_thread:
        wenliu.analyze("好")
        assert counts == {1}
        assert torch.get_num_threads() == new_thread.submit(torch.get_num_threads).result() == 3


GROWTH = """
import psutil
from wenliu import Wenliu

def analyze(row_counts):
    for rows in row_counts:
        for words in range(1, 26):
            wenliu.analyze(["好，" * words] * rows)
    return psutil.Process().memory_info().rss >> 20

with Wenliu() as wenliu:
    warm = analyze([8, 9])
    print(analyze(range(1, 8)) - warm)
"""


def test_memory_does_not_grow_with_each_new_shape_of_batch():
    env = environment(task="question,sentiment")
    env = {name: value for name, value in env.items() if not name.endswith("_CACHE_CAPACITY")}
    megabytes = subprocess.check_output([sys.executable, "-c", GROWTH], env=env)
    assert int(megabytes) < 30
