"""What users install: a wheel built through the sdist, used outside the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from support.dev import dev

ROOT = Path(__file__).parents[1]
PACKAGED = {"src/wenliu": "wenliu"} | {
    folder: f"wenliu/{folder}" for folder in ("model_repo", "schemas", "training", "workers")
}


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def tracked():
    return run("git", "ls-files", cwd=ROOT).splitlines()


@pytest.fixture(scope="module")
def wheel(tracked, tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in tracked:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name, follow_symlinks=False)
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    return next((source / "dist").glob("*.whl"))


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    """An environment with the wheel, which borrows its dependencies from this one."""
    home = tmp_path_factory.mktemp("installed")
    venv.create(home, symlinks=True)
    packages = next(home.glob("lib/*/site-packages"))
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", packages, wheel)
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return home / "bin" / "python"


def test_the_wheel_holds_every_tracked_source_file_in_one_package(tracked, wheel):
    expected = {
        name.replace(folder, package, 1)
        for name in tracked
        for folder, package in PACKAGED.items()
        if name.startswith(f"{folder}/") and not (ROOT / name).is_symlink()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_installed_wheel_serves_its_own_models(python, tmp_path):
    where = "from wenliu.engines import SHIPPED_MODELS as m; print(m)"
    assert run(python, "-c", where, cwd=tmp_path).startswith(str(python.parents[1]))
    with dev("--no-worker", python=python, cwd=tmp_path) as (_, addresses):
        engines = {"in-process": []}.get(addresses["triton"], ["--triton", addresses["triton"]])
        for engine in ([], engines):
            command = "analyze", "--text=质量太差了", "--task=sentiment", *engine
            printed = run(python, "-m", "wenliu", *command, cwd=tmp_path)
            assert json.loads(printed)["label"] == "negative"


def test_the_worker_needs_no_extra(embedded, deploy, tmp_path):
    for name in ("torch", "confluent_kafka", "transformers", "sklearn", "jieba", "pypinyin"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    deployment = deploy(embedded)
    deployment.send(10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        deployment.start_worker()
        refusal = deployment.command("analyze", "--text=好")
    deployment.assert_nothing_lost()
    assert "needs torch. Install wenliu with the `local` extra" in refusal.stderr
