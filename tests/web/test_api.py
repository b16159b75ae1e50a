"""`wenliu serve`, over a real Triton with the rules."""

import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import jsonschema
import msgpack
import pytest

from support.background import eventually
from support.rules import POISON
from support.server import serve
from support.triton import HoldingProxy, Triton
from support.worker import wenliu
from wenliu import Wenliu
from wenliu.schemas.messages import MAX_TEXT_CHARACTERS, MAX_VALUE_BYTES
from wenliu.workers.web.api import MAX_TEXTS

GOOD = {"text": "好"}


@pytest.fixture(scope="module")
def server(rules_triton, tmp_path_factory):
    without_torch = tmp_path_factory.mktemp("path")
    (without_torch / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    with ExitStack() as running:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(without_torch), prepend=":")
            server = running.enter_context(serve(triton=rules_triton.address))
        yield server


def post(server, body, **headers):
    return server.call("POST", "/v1/analyze", body, **headers)


def exchange(server, head):
    """What the server says to these bytes alone."""
    host, port = server.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port)), 90) as connection:
        connection.sendall(head.encode())
        return connection.recv(1000)


def test_it_answers_as_the_python_api_does_for_one_text_or_an_array(server, rules_triton):
    texts = ["很好", "👍 很差", " ", "Привет", "好" * 5000 + "差"]
    with Wenliu(triton=rules_triton.address) as direct:
        expected = direct.analyze(texts)
    assert server.analyze([{"text": text} for text in texts]).body == expected
    assert server.analyze({"text": texts[0]}).body == expected[0]
    assert server.analyze([]).body == []
    result = server.analyze({**GOOD, "id": "r1", "meta": {"shop": 7}}).body["sentiment"]
    assert (result["id"], result["meta"]) == ("r1", {"shop": 7})


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (msgpack.packb({"text": "差"}), "application/msgpack"),
        ("差".encode(), "text/plain; charset=utf-8"),
        (b'{"text": "\\u5dee"}', "text/plain;charset=UTF-8"),
        (b'{"text": "\\u5dee"}', "application/x-www-form-urlencoded"),
    ],
)
def test_it_reads_kafkas_formats_and_json_under_a_tools_default_type(server, body, content_type):
    assert post(server, body, content_type=content_type).body["sentiment"]["label"] == "negative"


@pytest.mark.parametrize(
    ("message", "refusal"),
    [
        ({"body": "好"}, (400, "invalid_request")),
        (7, (400, "invalid_request")),
        ({**GOOD, "tasks": ["spam"]}, (400, "unknown_task")),
        ({"text": "好" * (MAX_TEXT_CHARACTERS + 1)}, (413, "text_too_long")),
        ({"text": POISON}, (422, "inference_failed")),
    ],
)
def test_a_bad_request_is_refused_by_name_and_in_an_array_by_place(server, message, refusal):
    alone, among = server.analyze(message), server.analyze([GOOD, message, GOOD])
    assert alone.refusal == among.refusal == refusal
    assert (alone.body.get("index"), among.body["index"]) == (None, 1)


def test_every_other_refusal_has_a_reason_too(server):
    assert post(server, b'{"text": ').refusal == (400, "invalid_json")
    assert post(server, b"").refusal == (400, "null_value")
    assert post(server, b"x", content_type="image/png").refusal == (415, "unsupported_content_type")
    assert post(server, b"plain", content_encoding="gzip").refusal == (400, "unreadable_body")
    assert server.analyze([GOOD] * (MAX_TEXTS + 1)).refusal == (413, "too_many_texts")
    assert server.get("/v1/analyze").refusal == (405, "method_not_allowed")
    assert server.get("/v1/analyse").refusal == (404, "not_found")


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    head = "POST /v1/analyze HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n{}\r\n"
    asking_first = "Expect: 100-continue\r\n"
    for more in ("", asking_first):
        assert exchange(server, head.format(MAX_VALUE_BYTES + 1, more)).startswith(b"HTTP/1.1 413")
    assert exchange(server, head.format(MAX_VALUE_BYTES, asking_first)).startswith(b"HTTP/1.1 100")


def test_the_limit_holds_for_chunked_and_compressed_bodies(server):
    full = json.dumps(GOOD).encode().ljust(MAX_VALUE_BYTES)
    assert post(server, iter([full])).status == 200
    assert post(server, iter([full, b" "])).refusal == (413, "value_too_large")
    packed = gzip.compress(full * 20)
    assert post(server, packed, content_encoding="gzip").refusal == (413, "value_too_large")


def test_another_site_cannot_call_it_even_under_its_own_name(server):
    assert server.analyze(GOOD, origin=server.url).status == 200
    for origin in ("https://shop.example", "null", "http://127.0.0.1:1"):
        assert server.analyze(GOOD, origin=origin).refusal == (403, "cross_site")
    assert server.analyze(GOOD, sec_fetch_site="same-site").refusal == (403, "cross_site")
    assert server.get("/", sec_fetch_site="cross-site").status == 200  # a link to the page
    for host in ("shop.example:8080", "localhost.shop.example", "127.0.0.1.shop.example"):
        rebound = {"host": host, "origin": f"http://{host}", "sec_fetch_site": "same-origin"}
        assert server.analyze(GOOD, **rebound).refusal == (403, "unknown_host")
        assert server.get("/metrics", host=host).refusal == (403, "unknown_host")
    for host in ("localhost", "LOCALHOST:8080", "[::1]", "[::1]:8080"):
        assert server.analyze(GOOD, host=host).status == 200


def test_what_it_answers_fits_its_openapi_description(server):
    described = server.get("/openapi.json").body

    def check(path, method, reply):
        content = described["paths"][path][method]["responses"][str(reply.status)]["content"]
        schema = content["application/json"]["schema"]
        jsonschema.validate(reply.body, {**schema, "components": described["components"]})

    for message in (GOOD, [GOOD, {"text": ""}], [{}], {"text": POISON}):
        check("/v1/analyze", "post", server.analyze(message))
    check("/v1/tasks", "get", server.get("/v1/tasks"))
    with pytest.raises(jsonschema.ValidationError):
        check("/v1/analyze", "post", server.analyze(GOOD)._replace(body={"sentiment": {}}))


def test_it_counts_its_calls_passes_for_no_worker_and_logs_no_text(server):
    before = server.metric("wenliu_http_seconds_count"), server.metric("wenliu_results_total")
    server.analyze([GOOD, GOOD])
    assert server.metric("wenliu_http_seconds_count") == before[0] + 1
    assert server.metric("wenliu_results_total") == before[1] + 2
    assert "wenliu_messages_total" not in server.get("/metrics").body
    assert b" 400 " in exchange(server, "GET / HTTP/1.1\r\nmy private text\r\n\r\n")
    assert server.get("/healthz").status == server.get("/readyz").status == 200
    assert "private" not in server.log()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [({"host": "0.0.0.0"}, "callers need a token"), ({"token": " "}, "one word of ASCII")],
)
def test_it_does_not_start_unprotected(settings, complaint):
    ended = wenliu("serve", **settings)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert complaint in ended.stderr


def test_a_token_is_asked_for_and_can_be_changed_while_it_runs(rules_triton, tmp_path):
    (file := tmp_path / "token").write_text("first\n")
    with serve(triton=rules_triton.address, token_file=file) as server:
        for wrong in ("", "Bearer", "Bearer firs", "Basic first", "Bearer fïrst"):
            assert server.analyze(GOOD, authorization=wrong).refusal == (401, "unauthorized")
        assert server.get("/v1/tasks").status == 401
        assert server.get("/").status == server.get("/readyz").status == 200
        assert server.analyze(GOOD, authorization="Bearer first", host="nlp.example").status == 200
        file.write_text("")
        assert server.analyze(GOOD, authorization="Bearer ").status == 401
        file.write_text("second")
        assert server.analyze(GOOD, authorization="Bearer first").status == 401
        assert server.analyze(GOOD, authorization="bearer second").status == 200


def test_waiting_calls_share_batches_up_to_a_limit_and_outlast_a_sigterm(rules_triton):
    long = {"text": "a " * (MAX_TEXT_CHARACTERS // 2)}  # English, which costs the rules nothing
    with (
        closing(HoldingProxy(rules_triton, large_bytes=10_000)) as proxy,
        serve(triton=proxy.address, latency_target=3600, stall_timeout=2) as server,
        ThreadPoolExecutor(12) as callers,
    ):
        held = [callers.submit(server.analyze, {"text": "很好，" * n}) for n in (333, 3333)]
        eventually(lambda: server.metric("wenliu_batch_messages_count") == 2)
        short = [callers.submit(server.analyze, {**GOOD, "id": n}) for n in range(8)]
        rivals = [callers.submit(server.analyze, [long] * 8) for _ in range(2)]
        (refused,) = eventually(lambda: [each.result() for each in rivals if each.done()])
        assert (refused.refusal, refused.headers["Retry-After"]) == ((429, "queue_full"), "1")
        eventually(lambda: server.get("/healthz").status == 503)

        proxy.release.set()
        assert [each.result().body["sentiment"]["id"] for each in short] == list(range(8))
        assert sorted(each.result().status for each in held + rivals) == [200, 200, 200, 429]
        assert server.metric("wenliu_batch_messages_count") < 2 + 8 + len(short)
        eventually(lambda: server.get("/healthz").status == 200)

        proxy.release.clear()
        proxy.holding.clear()
        last = callers.submit(server.analyze, {"text": "很好，" * 333})
        proxy.holding.wait()
        server.process.terminate()
        eventually(lambda: not listens(server))
        proxy.release.set()
        assert (last.result().status, server.process.wait(30)) == (200, 0)


def listens(server):
    try:
        return server.get("/healthz")
    except OSError:
        return False


def test_an_outage_of_triton_is_a_503_until_it_is_back(rules_repository):
    with Triton(rules_repository) as triton, serve(triton=triton.address) as server:
        triton.kill()
        assert server.analyze(GOOD).refusal == (503, "unavailable")
        eventually(lambda: server.get("/readyz").status == 503)
        assert server.analyze(GOOD).refusal == (503, "unavailable")
        assert server.get("/healthz").status == 200
        triton.start()
        eventually(lambda: server.analyze(GOOD).status == 200)
