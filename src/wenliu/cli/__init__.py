"""The `wenliu` command. Each command imports what it needs when it runs, so `--help` is quick."""

import io
import logging
import sys

import typer

from wenliu.cli import (
    analyze,
    data,
    demo,
    evaluate,
    loadtest,
    reproduce,
    serve,
    stream,
    topics,
    train,
    verifier,
)
from wenliu.cli.options import with_settings
from wenliu.schemas.errors import WenliuError

app = typer.Typer(
    help="Streaming Chinese NLP: question type, sentiment and typos.",
    epilog="Every option in a named panel is also an environment variable, WENLIU_<OPTION>.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    analyze.analyze,
    demo.demo,
    serve.dev,
    serve.worker,
    stream.send,
    stream.tail,
    stream.replay,
    loadtest.loadtest,
    topics.create_topics,
    data.data,
    train.train,
    evaluate.evaluate,
    reproduce.reproduce,
    verifier.export_verifier,
):
    app.command()(with_settings(command))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label must not crash an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # its failures become our errors
    try:
        app()
    except WenliuError as error:
        sys.exit(f"error: {error}")
