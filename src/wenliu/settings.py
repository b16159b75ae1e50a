"""Options shared by the commands and the Python API. Each is also `WENLIU_<NAME>`."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FilePath, SecretStr, model_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import ENRICHED, INPUT

CONFIG_VARIABLE = "WENLIU_CONFIG"


def _split_commas(value: object) -> object:
    items = value if isinstance(value, (list, tuple)) else [value]
    return [part.strip() for item in items for part in str(item).split(",") if part.strip()]


Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]
Url = Annotated[str | None, Field(pattern=r"^https?://\S+$")]
Threshold = Annotated[
    float | None,
    Field(ge=0, le=1, description="Higher gives fewer, surer answers. Default: the model's own."),
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="WENLIU_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Arguments come before the environment, and that before the file."""
        own = {name: value for name, value in read_config().items() if name in cls.model_fields}
        return init_settings, env_settings, InitSettingsSource(settings_cls, own)


def read_config() -> dict[str, Any]:
    """The TOML file that `WENLIU_CONFIG` names. One file serves every command."""
    if not (path := os.getenv(CONFIG_VARIABLE)):
        return {}
    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise WenliuError(f"Cannot read {path} as TOML: {cause}.") from None
    return {name.replace("-", "_"): value for name, value in table.items()}


class TopicSettings(Settings):
    """Kafka"""

    group: str = Field("wenliu", description="The workers' consumer group.")
    topic_prefix: str = Field("wenliu", description="Topics are named PREFIX.text, PREFIX.TASK...")
    topic: Names = Field(
        [],
        description="ROLE=NAME renames one topic. ROLE is text, enriched, dead-letter or a task. "
        "Repeat text=NAME to read several.",
    )
    enrich: bool = Field(
        False, description="Write each event with its results, in place of a record for each task."
    )

    @property
    def input_topics(self) -> list[str]:
        return self._named(INPUT) or [self.topic_for(INPUT)]

    def topic_for(self, role: str) -> str:
        """Of several input topics, the first."""
        named = self._named(role)
        return named[0] if named else f"{self.topic_prefix.removesuffix('.')}.{role}"

    def result_roles(self, tasks: Iterable[str]) -> list[str]:
        return [ENRICHED] if self.enrich else list(tasks)

    def _named(self, role: str) -> list[str]:
        pairs = (pair.partition("=") for pair in dict.fromkeys(self.topic))
        return [name for own, _, name in pairs if own == role and name]

    def is_output(self, topic: str) -> bool:
        """Whether the topic is, by its name, a task's or the dead letters'."""
        roles = topic.rpartition(".")[2], *(pair.partition("=")[0] for pair in self.topic)
        is_ours = any(role != INPUT and self.topic_for(role) == topic for role in roles)
        return is_ours and topic not in self.input_topics

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        slips = ("input=", "in=", "dlq=", "dead_letter=", "dead-letters=")
        if any("=" not in pair or pair.startswith(slips) for pair in self.topic):
            raise ValueError("--topic takes ROLE=NAME, where ROLE is text, dead-letter or a task")
        for role, _, _ in (pair.partition("=") for pair in self.topic):
            if role != INPUT and len(self._named(role)) > 1:
                raise ValueError(f"--topic names two topics for {role}; only text can have several")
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
    kafka_check_hostname: bool = Field(
        True, description="Off, any certificate from the authority in --kafka-ca-file will do."
    )
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    sasl_username: str | None = Field(None, description="For OAUTHBEARER, the client's id.")
    sasl_password: SecretStr | None = None
    sasl_password_file: FilePath | None = Field(None, description="Or set WENLIU_SASL_PASSWORD.")
    sasl_oauth_token_url: Url = Field(None, description="Where OAUTHBEARER gets its tokens.")
    sasl_oauth_scope: str | None = None
    sasl_oauth_extension: Names = Field([], description="NAME=VALUE for the broker; repeatable.")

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
        if not (self.kafka_check_hostname or self.kafka_ca_file):
            # Anyone can get a certificate from a public authority.
            raise ValueError("--no-kafka-check-hostname needs --kafka-ca-file")
        if (self.sasl_mechanism == "OAUTHBEARER") != bool(self.sasl_oauth_token_url):
            raise ValueError("OAUTHBEARER and --sasl-oauth-token-url need each other")
        if any("=" not in pair for pair in self.sasl_oauth_extension):
            raise ValueError("--sasl-oauth-extension takes NAME=VALUE")
        return self


class RegistrySettings(Settings):
    """Schema registry"""

    schema_registry: Url = Field(None, description="Its URL, for Avro, Protobuf and JSON Schema.")
    schema_registry_username: str | None = None
    schema_registry_password: SecretStr | None = None
    schema_registry_password_file: FilePath | None = Field(
        None, description="Or set WENLIU_SCHEMA_REGISTRY_PASSWORD."
    )
    schema_registry_ca_file: FilePath | None = Field(None, description="Default: public ones.")
    schema_registry_cert_file: FilePath | None = Field(None, description="A client certificate.")
    schema_registry_key_file: FilePath | None = Field(None, description="The certificate's key.")

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        password = self.schema_registry_password or self.schema_registry_password_file
        if bool(password) != bool(self.schema_registry_username):
            raise ValueError("The schema registry needs both a username and a password, or neither")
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

    text_field: str | None = Field(None, description="The text's column, field or path.")
    encoding: str | None = Field(None, description="Default: UTF-8, UTF-16, GB18030 or Big5.")


class InputSettings(FileSettings):
    """Files"""

    id_field: str | None = Field(None, description="The id's column, field or path.")


class LlmSettings(Settings):
    """LLM"""

    llm: Url = Field(None, description="The base of an OpenAI-compatible API: https://HOST/v1.")
    llm_model: str | None = Field(None, description="The model's name in that API.")
    llm_temperature: float = Field(0, ge=0, le=2, description="Some reasoning models need 1.")
    llm_timeout: float = Field(120, gt=0, description="Seconds that one answer may take.")
    llm_proxy: Url = Field(None, description="A proxy's URL. HTTPS_PROXY is not read.")
    concurrency: int = Field(8, ge=1, le=100, description="The most requests at a time.")

    @model_validator(mode="after")
    def _check_llm(self) -> Self:
        if not (self.llm and self.llm_model):
            raise ValueError("Name the LLM with --llm URL and --llm-model NAME")
        return self


def reveal(secret: SecretStr | None, file: Path | None) -> str | None:
    """A file is read at each connection, so a rotated secret needs no restart."""
    if file:
        return file.read_text("utf-8").rstrip("\r\n")
    return secret.get_secret_value().rstrip("\r\n") if secret else None
