"""What pyproject.toml asks for can be installed where the README says it can."""

import re
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))[
    "project"
]


def test_only_the_triton_extra_needs_a_newer_glibc_than_rhel_9_has():
    extras = [
        names for extra, names in PROJECT["optional-dependencies"].items() if extra != "triton"
    ]
    wanted = {Requirement(each).name for each in sum(extras, PROJECT["dependencies"])}
    wheels = {d.name: d.read_text("WHEEL") for d in metadata.distributions() if d.name in wanted}
    assert "aiokafka" in wheels
    for name, wheel in wheels.items():
        glibc = map(int, re.findall(r"manylinux_2_(\d+)", wheel or ""))
        assert min(glibc, default=0) <= 34, name
