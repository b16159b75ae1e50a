"""NVIDIA's real `tritonserver`, from the nvidia-pytriton wheel."""

import asyncio
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import IO

from wenliu.local.processes import LOOPBACK, child, while_running
from wenliu.schemas.errors import WenliuError, needs_extra

# Triton waits for ever on a Python stub that could not be run.
_START_SECONDS = 180
_DEAD_SECONDS = 3


def server_home() -> Path | None:
    """None without the `triton` extra, whose wheel needs Linux with glibc 2.35."""
    try:
        return Path(
            str(metadata.distribution("nvidia-pytriton").locate_file("pytriton/tritonserver"))
        )
    except metadata.PackageNotFoundError:
        return None


def assemble_backends(home: Path, backends: Path) -> dict[str, str]:
    """Fill a backend directory, and return the environment that its Python stub needs.

    A `pytorch_libtorch` model falls back to `pytorch/model.py` where there is no C++ backend, so
    the same repository serves here and in NVIDIA's container.
    """
    shutil.copytree(home / "backends" / "python", backends / "python")  # Triton refuses links
    stubs = home / "python_backend_stubs" / sysconfig.get_python_version()
    shutil.copy(stubs / "triton_python_backend_stub", backends / "python")
    (backends / "pytorch").mkdir()
    shutil.copy(Path(__file__).with_name("pytorch_backend.py"), backends / "pytorch" / "model.py")

    def prepend(variable: str, *folders: object) -> str:
        return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))

    bundled, own = (
        home.parents[1] / "nvidia_pytriton.libs",
        Path(sysconfig.get_config_var("LIBDIR")),
    )
    # The stub for 3.13 brings a libpython, on which later releases' extension modules do not load.
    for library in bundled.glob(f"libpython3-*.{sys.version_info.minor}.so.1.0"):
        link = backends / "python" / library.name
        link.symlink_to(own / f"libpython{sysconfig.get_python_version()}.so.1.0")
    return {
        "PATH": prepend("PATH", Path(sys.executable).parent),  # how the stub finds its packages
        "LD_LIBRARY_PATH": prepend("LD_LIBRARY_PATH", backends / "python", bundled, own),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


@asynccontextmanager
async def local_triton(
    repository: Path, port: int, flags: Sequence[str] = (), host: str = LOOPBACK
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Yields once every model is loaded, which is when Triton opens its port."""
    home = server_home()
    if home is None:
        raise WenliuError("A local Triton needs Linux and the `triton` extra.")
    with tempfile.TemporaryDirectory(prefix="wenliu-triton-") as scratch:
        backends = Path(scratch, "backends")
        environment = {**os.environ, **assemble_backends(home, backends)}
        command = [
            str(home / "bin" / "tritonserver"),
            f"--model-repository={repository}",
            f"--backend-directory={backends}",
            "--disable-auto-complete-config",
            f"--grpc-address={host}",
            f"--grpc-port={port}",
            "--allow-http=false",
            "--allow-metrics=false",
            "--exit-timeout-secs=5",
            f"--backend-config=pytorch,shm-region-prefix-name={Path(scratch).name}",
            *flags,
        ]
        with tempfile.TemporaryFile(dir=scratch) as output, ExitStack() as afterwards:
            afterwards.callback(_free_shared_memory, Path(scratch).name)
            async with child(*command, env=environment, stdout=output, stderr=output) as process:
                if not await while_running(process, _listening(host, port), _START_SECONDS):
                    raise WenliuError(f"Triton did not start:\n{_errors(output)}")
                yield process


async def until_a_model_dies(triton: asyncio.subprocess.Process) -> None:
    """Triton stays up and ready when a model's process dies, and never answers for it again."""
    with needs_extra("local", "Watching Triton"):
        import psutil

    before: set[int] = set()
    while True:
        with suppress(psutil.NoSuchProcess):
            models = psutil.Process(triton.pid).children()
            ended = {model.pid for model in models if model.status() == psutil.STATUS_ZOMBIE}
            if ended & before:  # Triton at once collects the process of a version that it unloads
                return
            before = ended
        await asyncio.sleep(_DEAD_SECONDS)


async def _listening(host: str, port: int) -> None:
    while True:
        with suppress(OSError):
            _, writer = await asyncio.open_connection(host, port)
            writer.close()
            return
        await asyncio.sleep(0.1)


def _free_shared_memory(prefix: str) -> None:
    """A Triton that is killed leaves its regions behind."""
    for region in Path("/dev/shm").glob(f"{prefix}*"):
        region.unlink(missing_ok=True)


def _errors(log: IO[bytes]) -> str:
    log.seek(0)
    lines = log.read().decode(errors="replace").splitlines()
    errors = [line for line in lines if re.search("failed|error", line, re.IGNORECASE)]
    return "\n".join(errors[:5] or lines[-5:])
