"""`wenliu serve` as a process."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from support.worker import environment


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Any

    @property
    def refusal(self):
        assert self.body["detail"]
        return self.status, self.body["reason"]


class Server:
    def __init__(self, url, process=None, log=None):
        self.url, self.process, self._log = url, process, log

    def connect(self):
        return closing(HTTPConnection(self.url.removeprefix("http://"), timeout=90))

    def call(self, method, path, body=None, **headers):
        with self.connect() as connection:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method, path, body, named)
            response = connection.getresponse()
            is_json = "json" in response.headers["Content-Type"]
            content = response.read().decode()
            return Reply(
                response.status, json.loads(content) if is_json else content, response.headers
            )

    def get(self, path, **headers):
        return self.call("GET", path, **headers)

    def analyze(self, message, **headers):
        body = json.dumps(message, ensure_ascii=False).encode()
        return self.call("POST", "/v1/analyze", body, content_type="application/json", **headers)

    def metric(self, name):
        families = text_string_to_metric_families(self.get("/metrics").body)
        return sum(s.value for family in families for s in family.samples if s.name == name)

    def log(self):
        self._log.seek(0)
        return self._log.read().decode()


@contextmanager
def serve(**settings):
    """Yields once it is ready."""
    command, env = [sys.executable, "-m", "wenliu", "serve"], environment(**{"port": 0} | settings)
    with (
        TemporaryFile("a+b") as log,
        subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process,
    ):
        try:
            line = process.stdout.readline()
            server = Server(line.strip().partition(" http=")[2], process, log)
            assert line.startswith("ready "), server.log()
            yield server
        finally:
            process.terminate()
