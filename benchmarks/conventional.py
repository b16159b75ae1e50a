"""What a tutorial gives: a Faust topic agent, `jieba.posseg`, and a Triton call a message."""

import asyncio
import logging
import tempfile
from functools import cache
from unittest.mock import patch

import faust
import msgspec

from wenliu.api import open_analyzer, open_engine
from wenliu.schemas.messages import INPUT, Request
from wenliu.settings import KafkaSettings, ModelSettings, TritonSettings
from wenliu.text.python_jieba import PythonJieba

CONCURRENCY = 32


async def main(state: str) -> None:
    kafka, models = KafkaSettings(), ModelSettings()
    analyzer = await open_analyzer(open_engine(models, TritonSettings()), models)
    app = faust.App(
        kafka.group,
        broker=f"kafka://{kafka.brokers}",
        datadir=state,
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        value_serializer="raw",
    )
    outputs = {task: app.topic(kafka.topic_for(task)) for task in analyzer.tasks}

    @app.agent(app.topic(kafka.topic_for(INPUT)), concurrency=CONCURRENCY)
    async def answer(stream: faust.StreamT[bytes]) -> None:
        async for key, value in stream.items():
            (results,) = await analyzer.analyze([Request(**msgspec.msgpack.decode(value))])
            sends = [
                await outputs[result["task"]].send(key=key, value=msgspec.msgpack.encode(result))
                for result in results
            ]
            await asyncio.gather(*sends)  # confirmed before the message is acknowledged

    await app.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with (
        patch("wenliu.text.segment._tagger", cache(lambda _: PythonJieba().tag)),
        tempfile.TemporaryDirectory() as folder,
    ):
        asyncio.run(main(folder))
