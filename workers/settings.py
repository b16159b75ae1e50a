"""The options of the worker and of the HTTP server."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Literal, Self

from pydantic import Field, FilePath, SecretStr, model_validator

from wenliu.formats.codec import Format
from wenliu.settings import (
    KafkaSettings,
    ModelSettings,
    RegistrySettings,
    Settings,
    TritonSettings,
    reveal,
)


class _BatchingSettings(Settings):
    latency_target: float = Field(
        0.1, gt=0, description="Seconds a request should take. Under load, batches are sized to it."
    )
    stall_timeout: float = Field(
        120, gt=0, description="Seconds of work without progress until /healthz fails."
    )
    log_level: Literal["debug", "info", "warning", "error"] = "info"


class WorkerSettings(RegistrySettings, _BatchingSettings):
    """Worker"""

    output_format: Format | None = Field(
        None, description="Default: msgpack; with --enrich JSON, unless the event is msgpack."
    )
    text_field: str = Field("text", description="The text's field, or a path: payload.after.body.")
    id_field: str = Field("id", description="The id's field, or a path.")
    session_timeout: float = Field(
        10, ge=1, description="Seconds until a dead worker's partitions go to the others."
    )
    http_port: int | None = Field(
        None, ge=1, le=65535, description="Serve /readyz, /healthz and /metrics on this port."
    )
    http_host: str = "127.0.0.1"

    @model_validator(mode="after")
    def _check_format(self) -> Self:
        if self.output_format == "avro" and not self.schema_registry:
            raise ValueError("--output-format avro needs --schema-registry")
        return self


class ServerSettings(_BatchingSettings):
    """Server"""

    host: str = Field("127.0.0.1", description="Any but a loopback address needs a token.")
    port: int = Field(8080, ge=0, le=65535, description="0 is any free one.")
    token: SecretStr | None = None
    token_file: FilePath | None = Field(
        None, description="Holds the callers' bearer token. Or set WENLIU_TOKEN."
    )

    @model_validator(mode="after")
    def _check_token(self) -> Self:
        token = reveal(self.token, self.token_file)
        if token is None and not is_loopback(self.host):
            raise ValueError(
                f"Others can reach {self.host!r}, so callers need a token. "
                "Set WENLIU_TOKEN or --token-file"
            )
        if token is not None and not re.fullmatch(r"[!-~]+", token.strip()):
            raise ValueError("The token must be one word of ASCII")
        return self


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Configuration:
    kafka: KafkaSettings
    models: ModelSettings
    triton: TritonSettings
    worker: WorkerSettings
