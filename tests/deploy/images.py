"""Build and run images with no container engine: a root folder, confined by bubblewrap.

This machine's system folders and Python stand in for the base images.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from deploy.chart import ROOT, tool
from wenliu.local.triton import assemble_backends, server_home

_SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/ssl", sys.base_prefix]
_RESOLVER = ["/etc/nsswitch.conf", "/etc/host.conf"]
_PATH = f"{sys.base_prefix}/bin:/usr/bin:/bin"


@dataclass
class Image:
    root: Path
    env: dict = field(default_factory=lambda: {"PATH": _PATH})
    user: str = "0:0"
    workdir: str = "/"
    entrypoint: list = field(default_factory=list)
    cmd: list = field(default_factory=list)
    borrowed: list = field(default_factory=list)  # more of this machine's folders

    def path(self, inside):
        return self.root / Path(self.workdir, inside).relative_to("/")

    def sandbox(self, user, *options):
        """The start of a command line that runs in the image, with no capability."""
        uid, gid = user.split(":")
        self.path(".").mkdir(parents=True, exist_ok=True)
        shared = [*_SYSTEM, *_RESOLVER, *self.borrowed]
        return [
            *(tool("bwrap"), "--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1"),
            *("--die-with-parent", "--uid", uid, "--gid", gid, "--cap-drop", "ALL"),
            *("--bind", self.root, "/", "--proc", "/proc", "--dev", "/dev"),
            *(word for path in shared for word in ("--ro-bind-try", path, path)),
            *("--chdir", self.workdir, *options),
        ]


def build(target, folder, **contexts):
    """Follow the Dockerfile's steps for a stage. `contexts` are as `--build-context` gives them."""
    if target in contexts:
        return Image(contexts[target])
    image = Image(Path(mkdtemp(prefix=target, dir=folder)))
    for instruction, rest in _stages()[target]:
        match instruction:
            case "FROM":
                assert rest.split()[0] not in _stages(), "a stage as a base is not simulated"
            case "WORKDIR" | "USER":
                setattr(image, instruction.lower(), rest)
            case "ENTRYPOINT" | "CMD":
                setattr(image, instruction.lower(), json.loads(rest))
            case "ENV":
                pairs = shlex.split(rest.replace("$PATH", image.env["PATH"]))
                image.env |= dict(pair.split("=", 1) for pair in pairs)
            case "COPY":
                stage = re.search(r"--from=(\S+)", rest)
                _copy(image, stage and build(stage[1], folder, **contexts), rest)
            case "RUN":
                _run(image, rest)
            case _:
                raise NotImplementedError(instruction)
    return image


def triton_image(folder):
    """NVIDIA's real server, laid out as in NVIDIA's image, with the stand-in PyTorch backend."""
    image, home = Image(folder, borrowed=[sys.prefix]), server_home()
    backends = image.path("/opt/tritonserver/backends")
    backends.mkdir(parents=True)
    libraries = assemble_backends(home, backends)["LD_LIBRARY_PATH"]
    image.env = {"PATH": f"{home}/bin:{sys.prefix}/bin:{_PATH}", "LD_LIBRARY_PATH": libraries}
    return image


def _stages():
    stages = {}
    for line in (ROOT / "Dockerfile").read_text("utf-8").replace("\\\n", "").splitlines():
        if line and not line.startswith("#"):
            instruction, rest = line.split(maxsplit=1)
            if instruction == "FROM":
                steps = stages[rest.split()[-1]] = []
            steps.append((instruction, rest))
    return stages


def _copy(image, stage, rest):
    *names, destination = [word for word in rest.split() if not word.startswith("--")]
    target = image.path(destination)
    for name in names:
        assert stage or f"!{name}" in (ROOT / ".dockerignore").read_text("utf-8").split()
        source = stage.path(name) if stage else ROOT / name
        if source.is_dir():
            ignore = None if stage else shutil.ignore_patterns("__pycache__")
            shutil.copytree(source, target, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        else:
            target.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)


def _run(image, script):
    """With this machine's way to the package index, and none of its packages."""
    network = {k: v for k, v in os.environ.items() if re.match("(?i)PIP_|.*_proxy$", k)}
    sandbox = image.sandbox(image.user, "--ro-bind", "/etc", "/etc", "--tmpfs", "/tmp")
    subprocess.run([*sandbox, "sh", "-c", script], env=image.env | network, check=True)
