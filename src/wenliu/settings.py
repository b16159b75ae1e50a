"""Options shared by the commands and the Python API. Each is also `WENLIU_<NAME>`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, FilePath, SecretStr, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from wenliu.schemas.messages import INPUT


def _split_commas(value: object) -> object:
    items = value if isinstance(value, (list, tuple)) else [value]
    return [part.strip() for item in items for part in str(item).split(",") if part.strip()]


Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]
Threshold = Annotated[
    float | None,
    Field(ge=0, le=1, description="Higher gives fewer, surer answers. Default: the model's own."),
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="WENLIU_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )


class TopicSettings(Settings):
    """Kafka"""

    group: str = Field("wenliu", description="The workers' consumer group.")
    topic_prefix: str = Field("wenliu", description="Topics are named PREFIX.text, PREFIX.TASK...")
    topic: Names = Field(
        [], description="ROLE=NAME renames one topic. ROLE is text, dead-letter or a task."
    )

    def topic_for(self, role: str) -> str:
        renamed = dict(pair.split("=", 1) for pair in self.topic)
        return renamed.get(role) or f"{self.topic_prefix.removesuffix('.')}.{role}"

    def is_output(self, topic: str) -> bool:
        """Whether the topic is, by its name, a task's or the dead letters'."""
        roles = topic.rpartition(".")[2], *(pair.partition("=")[0] for pair in self.topic)
        return any(role != INPUT and self.topic_for(role) == topic for role in roles)

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        slips = ("input=", "in=", "dlq=", "dead_letter=", "dead-letters=")
        if any("=" not in pair or pair.startswith(slips) for pair in self.topic):
            raise ValueError("--topic takes ROLE=NAME, where ROLE is text, dead-letter or a task")
        return self


class KafkaSettings(TopicSettings):
    """Kafka"""

    brokers: str = Field("127.0.0.1:9092", description="HOST:PORT, or several with commas.")
    max_message_bytes: int = Field(
        1_048_588, ge=1024, description="The output topics' max.message.bytes."
    )
    kafka_tls: bool | None = Field(None, description="On by default with certificates or SASL.")
    kafka_ca_file: FilePath | None = Field(None, description="Default: the system's authorities.")
    kafka_cert_file: FilePath | None = Field(None, description="A client certificate, as PEM.")
    kafka_key_file: FilePath | None = Field(None, description="The client certificate's key.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_password_file: FilePath | None = Field(None, description="Or set WENLIU_SASL_PASSWORD.")

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        sasl = (
            self.sasl_mechanism,
            self.sasl_username,
            self.sasl_password or self.sasl_password_file,
        )
        if any(sasl) and not all(sasl):
            raise ValueError("SASL needs a mechanism, a username and a password")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError("--kafka-key-file needs --kafka-cert-file")
        return self


class ModelSettings(Settings):
    """Models"""

    task: Names = Field([], description="A task to run; repeatable. Default: all but aspect.")
    model_repo: Path | None = Field(None, description="Default: the shipped models.")
    verify_typos: bool = Field(False, description="Check typos with the second stage too.")
    question_threshold: Threshold = None
    sentiment_threshold: Threshold = None
    aspect_threshold: Threshold = None
    typo_threshold: Threshold = None
    allow_list: FilePath | None = Field(None, description="Terms never to flag, one a line.")
    corrections: FilePath | None = Field(
        None, description="Forms always to flag: on each line the wrong one, a tab, the right one."
    )

    def threshold(self, task: str) -> float | None:
        """The user's choice for a shipped task."""
        chosen: float | None = getattr(self, f"{task}_threshold", None)
        return chosen


class TritonSettings(Settings):
    """Triton"""

    triton: str | None = Field(
        None, pattern=r"^[^/]+:\d+$", description="gRPC HOST:PORT. Default: run models in-process."
    )
    triton_timeout: float = Field(120, gt=0, description="Seconds that one call may take.")
    triton_tls: bool | None = Field(None, description="On by default with a CA file or a token.")
    triton_ca_file: FilePath | None = Field(None, description="Default: public authorities.")
    triton_token: SecretStr | None = None
    triton_token_file: FilePath | None = Field(None, description="Or set WENLIU_TRITON_TOKEN.")


class FileSettings(Settings):
    """Files"""

    text_field: str | None = Field(None, description="The field or column that holds the text.")
    encoding: str | None = Field(None, description="Default: UTF-8, UTF-16, GB18030 or Big5.")


def reveal(secret: SecretStr | None, file: Path | None) -> str | None:
    """A file is read at each connection, so a rotated secret needs no restart."""
    if file:
        return file.read_text("utf-8").rstrip("\r\n")
    return secret.get_secret_value().rstrip("\r\n") if secret else None
