"""The worker's own options."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from wenliu.formats.codec import Format
from wenliu.settings import KafkaSettings, ModelSettings, Settings, TritonSettings


class WorkerSettings(Settings):
    """Worker"""

    output_format: Format = "msgpack"
    text_field: str = Field("text", description="The request field that holds the text.")
    latency_target: float = Field(
        0.1, gt=0, description="Seconds that a batch may gather while the models are busy."
    )
    session_timeout: float = Field(
        10, ge=1, description="Seconds until a dead worker's partitions go to the others."
    )
    stall_timeout: float = Field(
        120, gt=0, description="Seconds of work without progress until /healthz fails."
    )
    http_port: int | None = Field(
        None, ge=1, le=65535, description="Serve /readyz, /healthz and /metrics on this port."
    )
    http_host: str = "127.0.0.1"
    log_level: Literal["debug", "info", "warning", "error"] = "info"


@dataclass(frozen=True)
class Configuration:
    kafka: KafkaSettings
    models: ModelSettings
    triton: TritonSettings
    worker: WorkerSettings
