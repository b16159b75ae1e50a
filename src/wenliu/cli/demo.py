"""`wenliu demo`."""

from collections import defaultdict
from contextlib import aclosing
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from wenliu.runtime.concurrency import until_interrupted
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import DeadLetter, Request
from wenliu.settings import ModelSettings, TopicSettings
from wenliu.workers.settings import WorkerSettings

SAMPLES = (
    "珠穆朗玛峰有多高？",
    "你们的门店在哪里",
    "酒店位置很好，早餐也很丰盛。",
    "用了两天就坏了，客服也不理人。",
    "這家餐廳的服務讓人很失望",
    "我们应该认真对代每一位顾客。",
    "The battery lasts all day and I love the screen.",
)


def demo(models: ModelSettings) -> None:
    """Stream a few texts through a broker, a worker and Triton, print the results, and stop."""
    until_interrupted(_run(models, Console()))


async def _run(models: ModelSettings, console: Console) -> None:
    from wenliu.kafka.client import Client
    from wenliu.local.stack import local_stack

    console.print("Starting a broker, Triton and a worker...")
    worker = WorkerSettings.model_construct(log_level="warning")
    async with local_stack(TopicSettings(), models, worker) as stack, Client(stack.kafka) as client:
        rows: defaultdict[object, dict[str, Any]] = defaultdict(dict)

        async def collect() -> None:
            async with aclosing(client.results()) as results:
                async for result in results:
                    if isinstance(result, DeadLetter):
                        raise WenliuError(result.detail)
                    rows[result["id"]][result["task"]] = result
                    if sum(map(len, rows.values())) == len(SAMPLES) * len(stack.tasks):
                        return

        await client.send(Request(text=text, id=index) for index, text in enumerate(SAMPLES))
        await stack.watchdog.run(collect())

    models_at = f"Triton {stack.triton}" if stack.triton else "in-process models"
    columns = (Column(name, overflow="fold") for name in ("text", *stack.tasks))
    table = Table(*columns, title=f"Kafka {stack.kafka.brokers} → worker → {models_at}")
    for index, text in enumerate(SAMPLES):
        table.add_row(text, *(_summary(rows[index][task]) for task in stack.tasks))
    console.print(table)


def _summary(result: dict[str, Any]) -> Text:
    if "skipped" in result:
        return Text(result["skipped"], style="dim")
    if "label" in result:
        return Text(f"{result.get('fine_label', result['label'])} {result['probability']:.2f}")
    errors = (
        f"{e['text']}→{'/'.join(e['suggestions'])} at {e['start']} {e['probability']:.2f}"
        for e in result["errors"]
    )
    return Text("\n".join(errors) or "no errors")
