"""A real worker process."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from support.background import eventually
from wenliu.local.processes import LOOPBACK, free_port


def environment(**settings):
    return os.environ | {f"WENLIU_{name.upper()}": str(value) for name, value in settings.items()}


def wenliu(*arguments, stdin=None, **settings):
    """Run a command to its end."""
    command = [sys.executable, "-m", "wenliu", *map(str, arguments)]
    return subprocess.run(
        command, env=environment(**settings), input=stdin, capture_output=True, encoding="utf-8"
    )


class Worker:
    def __init__(self, log, **settings):
        self._log, self.port = log, free_port()
        # Apache Kafka allows no less than 6 s. The local brokers do, which saves time.
        outside = settings["brokers"] == os.environ.get("WENLIU_TEST_BROKERS")
        self.session_timeout = 6 if outside else 4
        settings = {"http_port": self.port, "session_timeout": self.session_timeout, **settings}
        with log.open("wb") as output:
            command = [sys.executable, "-m", "wenliu", "worker"]
            self.process = subprocess.Popen(command, env=environment(**settings), stderr=output)

    def get(self, path):
        """The status and the body; 0 while nothing listens."""
        assert self.process.poll() is None, self.log()
        try:
            with urlopen(f"http://{LOOPBACK}:{self.port}{path}") as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def is_ready(self):
        return self.get("/readyz")[0] == 200

    def ready(self):
        eventually(self.is_ready)
        return self

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def log(self):
        return self._log.read_text("utf-8")

    def logged(self, words):
        lines = [json.loads(line) for line in self.log().split("\n")[:-1]]
        return [line for line in lines if words in line["message"]]

    def kill(self):
        self.process.kill()
        self.process.wait()
