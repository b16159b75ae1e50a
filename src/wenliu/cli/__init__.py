"""The `wenliu` command. Each command imports what it needs when it runs, so `--help` is quick."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from wenliu.cli import (
    analyze,
    data,
    demo,
    evaluate,
    label,
    loadtest,
    reproduce,
    serve,
    stream,
    topics,
    train,
    verifier,
)
from wenliu.cli.options import with_settings
from wenliu.formats.text import printable
from wenliu.schemas.errors import WenliuError

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)

app = typer.Typer(
    help="Streaming Chinese NLP: question type, sentiment and typos.",
    epilog="Every option in a named panel is also an environment variable, WENLIU_<OPTION>.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
for command in (
    analyze.analyze,
    serve.serve,
    demo.demo,
    serve.dev,
    serve.worker,
    stream.send,
    stream.tail,
    stream.replay,
    loadtest.loadtest,
    topics.create_topics,
    data.data,
    label.label,
    train.train,
    evaluate.evaluate,
    reproduce.reproduce,
    verifier.export_verifier,
):
    app.command()(with_settings(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"wenliu {version('wenliu')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Training uses every core, and torch's idle threads would spin on a busy or limited machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Imports make a million objects, which the collector would walk again and again, and at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label must not crash an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # its failures become our errors
    try:
        app(prog_name="wenliu")
    except WenliuError as error:
        _fail(str(error))
    except OSError as error:
        if error.errno not in _DISK_FAULTS:
            raise
        # Python would try what is left in the buffer again as it exits, and print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")


def _fail(message: str) -> None:
    sys.exit("error: " + "\n".join(map(printable, message.split("\n"))))
