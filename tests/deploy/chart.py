"""The chart, and the tools that `make helm-check` installs."""

import json
import shutil
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "wenliu"
HERE = Path(__file__).parent

BROKERS = "--set=kafka.brokers=kafka:9092"
VALUES = {
    "default": [BROKERS],
    "gpu": [BROKERS, f"--values={CHART / 'values-gpu.yaml'}"],
    "everything": [f"--values={HERE / 'values-everything.yaml'}"],
    "own-streams": [BROKERS, f"--values={HERE / 'values-own-streams.yaml'}"],
    "object-store": [BROKERS, "--set=models.url=s3://models/january"],
}


def tool(name):
    path = shutil.which(name, path=ROOT / "build" / "tools" / "bin") or shutil.which(name)
    assert path, f"{name} is missing; `make helm-check` installs it"
    return path


class Failed(Exception):
    pass


def run(name, *arguments, stdin=None, **options):
    command = [tool(name), *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", **options)
    if done.returncode:
        raise Failed(done.stdout + done.stderr)
    return done.stdout


def render(*flags, **values):
    """The manifests of a release called wenliu."""
    text = run("helm", "template", "wenliu", CHART, *flags, "--values=-", stdin=json.dumps(values))
    return [manifest for manifest in yaml.safe_load_all(text) if manifest]


def find(manifests, kind, component):
    (found,) = [
        manifest
        for manifest in manifests
        if manifest["kind"] == kind
        and manifest["metadata"]["labels"]["app.kubernetes.io/component"] == component
    ]
    return found


def pod_of(manifest):
    return manifest if manifest["kind"] == "Pod" else manifest["spec"]["template"]


def pods(manifests):
    return [pod_of(each) for each in manifests if each["kind"] in ("Deployment", "Job", "Pod")]


def selects(selector, thing):
    return selector.items() <= thing["metadata"]["labels"].items()


def compose_services():
    output = run("docker-compose", "--profile=gpu", "config", "--format=json", cwd=ROOT, env={})
    return json.loads(output)["services"]
