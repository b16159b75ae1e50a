"""A platform's own events go through a worker, traced."""

import json

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.background import entered, eventually
from support.rules import POISON
from support.servers import serving

TIMESTAMP = 1_700_000_000_000
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def test_events_keep_all_they_came_with_even_through_a_dead_letter(embedded, deploy):
    deployment = deploy(embedded, enrich=True)
    first, second = deployment.inputs
    headers = [("ce_type", b"review"), ("Content-Type", b"application/cloudevents+json")]
    headers += [("hop", b"\xff"), ("hop", None)]
    event = b'{"meta":"web","n":1.10,"payload":{"after":{"body":"%b"}}}' % ("差" * 900).encode()
    delete = b'{"text": "not ours", "payload": {"after": null}}'
    record = {"headers": headers, "timestamp": TIMESTAMP, "partition": 0}
    deployment.produce(delete, None, b'{"payload": {"aftr": 1}}', key="gone", **record)
    deployment.produce(event, key="stays", topic=second, **record)
    mistaken = deployment.start_worker(max_message_bytes=2048)
    eventually(lambda: deployment.committed() == 4)
    assert mistaken.logged("`payload` has no `after`")
    assert mistaken.metric("wenliu_passed_through_total") == 3
    mistaken.process.terminate()
    mistaken.process.wait()
    deployment.start_worker()
    assert deployment.command("replay").stderr == "Resent 1.\n"

    eventually(lambda: len(deployment.records("enriched")) == 4)
    records = deployment.records("enriched")
    assert [each.value() for each in records[:2]] == [delete, None]
    assert all((each.headers(), each.timestamp()[1]) == (headers, TIMESTAMP) for each in records)
    assert (records[3].key(), records[3].value()[: len(event) - 1]) == (b"stays", event[:-1])
    result = json.loads(records[3].value())["wenliu"]["sentiment"]
    assert (result["id"], result["label"]) == (f"{second}:0:0", "negative")
    eventually(lambda: deployment.committed([second]) == 2)
    assert deployment.committed([first]) == 3
    assert {each.partition() for each in records} == {0}  # where the key's hash does not lead
    assert "lost none" in deployment.command("loadtest", "--duration=0.1").stdout


def test_a_sampled_message_has_a_span_in_its_producers_trace(embedded, deploy, monkeypatch):
    exports = []

    async def collect(request):
        exports.append(await request.read())
        return web.Response()

    deployment = deploy(embedded)
    carried = {"tracestate": b"shop=1", "baggage": b"tenant=7"}
    for text, flags in (("好", "01"), (POISON, "01"), ("差", "00")):
        headers = {"traceparent": f"00-{TRACE}-{PARENT}-{flags}", **carried}
        deployment.produce({"text": f"卡号6222{text}"}, headers=headers, partition=0)
    with entered(serving(web.post("/v1/traces", collect))) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        worker = deployment.start_worker()
        sampled, unsampled = deployment.wait_for(2, "sentiment")
        eventually(lambda: deployment.committed() == 3)
        worker.process.terminate()
        assert worker.process.wait(10) == 0

    resources = [r for e in exports for r in ExportTraceServiceRequest.FromString(e).resource_spans]
    spans = {s.span_id: s for r in resources for scope in r.scope_spans for s in scope.spans}
    answered, refused = (s for s in spans.values() if s.name == f"process {deployment.input}")
    assert (answered.trace_id.hex(), answered.parent_span_id.hex()) == (TRACE, PARENT)
    assert "inference_failed" in str(refused.attributes)
    batches = {link.span_id for link in answered.links}
    assert {spans[each].name for each in batches} == {"analyze batch", "publish batch"}
    stages = {span.name for span in spans.values() if span.parent_span_id in batches}
    assert stages == {"segment", "infer", "encode", "publish"}
    assert sampled.headers["traceparent"].decode() == f"00-{TRACE}-{answered.span_id.hex()}-01"
    assert unsampled.headers["traceparent"].decode() == f"00-{TRACE}-{PARENT}-00"
    assert sampled.headers.items() >= carried.items()
    assert "卡号".encode() not in b"".join(exports)
