"""`wenliu analyze`."""

import sys

from wenliu.cli.inputs import File, Inputs, Texts
from wenliu.formats.codec import encode
from wenliu.schemas.errors import BadMessage
from wenliu.settings import FileSettings, ModelSettings, TritonSettings


def analyze(
    models: ModelSettings,
    triton: TritonSettings,
    files: FileSettings,
    file: File = None,
    text: Texts = None,
) -> None:
    """Analyse texts without Kafka: one result a line, as JSON, in input order."""
    inputs = Inputs(file, text, files)
    from wenliu.api import Wenliu

    with Wenliu(models=models, triton=triton) as wenliu:
        for burst in inputs.bursts():
            for row, outcome in wenliu.stream(burst):
                try:
                    if isinstance(outcome, BadMessage):
                        raise outcome
                    sys.stdout.buffer.write(b"".join([encode(r, "json") + b"\n" for r in outcome]))
                except BadMessage as error:
                    inputs.refuse(row, error)
            sys.stdout.buffer.flush()
    inputs.finish()
