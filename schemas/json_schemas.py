"""JSON Schemas of the messages. `make schemas` writes them beside this file."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from wenliu.schemas.messages import (
    AspectResult,
    ClassificationResult,
    DeadLetter,
    Request,
    TypoResult,
)

FOLDER = Path(__file__).parent
_MESSAGES: dict[str, Any] = {
    "request": Request,
    "classification-result": ClassificationResult,
    "typo-result": TypoResult,
    "aspect-result": AspectResult,
    "dead-letter": DeadLetter,
}


def generate() -> dict[Path, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schemas = {name: dialect | TypeAdapter(kind).json_schema() for name, kind in _MESSAGES.items()}
    return {
        FOLDER / f"{name}.schema.json": json.dumps(schema, indent=2) + "\n"
        for name, schema in schemas.items()
    }


if __name__ == "__main__":
    for file, content in generate().items():
        file.write_text(content, "utf-8")
