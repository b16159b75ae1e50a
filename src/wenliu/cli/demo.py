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
    "我的快递到哪里了",
    "充电的时候冒烟了，我要退货",
    "隔天就送到了，包装也严实，就是有点贵",
    "好的，谢谢",
    "這家餐廳的服務讓人很失望",
    "优惠卷什么时候到账",
    "The battery lasts all day and I love the screen.",
)


def demo(models: ModelSettings) -> None:
    """Stream a few texts through a broker, a worker and Triton, print the results, and stop."""
    until_interrupted(_run(models, Console()))


async def _run(models: ModelSettings, console: Console) -> None:
    from wenliu.kafka.client import Client
    from wenliu.local.stack import local_stack
    from wenliu.tasks import describe

    console.print("Starting a broker, Triton and a worker...")
    worker = WorkerSettings.model_construct(log_level="warning")
    starting = local_stack(TopicSettings(), models, worker, every_task=True)
    async with starting as stack, Client(stack.kafka) as client:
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
    table = Table(
        *columns, show_lines=True, title=f"Kafka {stack.kafka.brokers} → worker → {models_at}"
    )
    for index, text in enumerate(SAMPLES):
        results = (rows[index][task] for task in stack.tasks)
        cells = (
            Text(r.get("skipped") or describe(r, text), "dim" * ("skipped" in r)) for r in results
        )
        table.add_row(text, *cells)
    console.print(table)
