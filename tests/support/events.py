"""A worker's codec, without the worker."""

from aiokafka import ConsumerRecord

from wenliu.schemas.errors import SchemaNeeded
from wenliu.settings import KafkaSettings, ModelSettings, TritonSettings
from wenliu.workers.enrich import EnrichingCodec
from wenliu.workers.records import RecordCodec, to_message
from wenliu.workers.settings import Configuration, WorkerSettings

ENVELOPE = {"id": None, "task": "sentiment", "lang": "zh", "model": "m", "model_version": 1}
RESULT = ENVELOPE | {"label": "positive", "probability": 0.75}


def codec_for(*, enrich=False, registry=None, **worker):
    groups = KafkaSettings(enrich=enrich), ModelSettings(), TritonSettings()
    configuration = Configuration(*groups, WorkerSettings(**worker))
    return (EnrichingCodec if enrich else RecordCodec)(configuration, registry)


def record_of(value, headers=()):
    return ConsumerRecord("in", 0, 0, 1, 0, None, value, None, 0, len(value), headers)


async def with_schemas(function, *arguments):
    while True:
        try:
            return function(*arguments)
        except SchemaNeeded as needed:
            await needed.fetch()


async def answer(codec, record, result=RESULT):
    """The one output for a record. Raises what would be its dead letter."""
    message = to_message(record)
    request = await with_schemas(codec.decode, message)
    if message.outcome:
        raise message.outcome
    results = [result | {"id": request.id}] if request else []
    (output,) = (await with_schemas(codec.results, message, results)).values()
    return output
