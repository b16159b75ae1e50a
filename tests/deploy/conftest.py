from contextlib import closing

import pytest

from deploy.chart import compose_services
from deploy.images import build, triton_image
from deploy.node import Node
from support import brokers


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """Under the names that compose.yaml gives them, which the chart must therefore use too."""
    folder, services = tmp_path_factory.mktemp("images"), compose_services()
    return {services["triton"]["image"]: triton_image(folder / "triton")} | {
        service["image"]: build(service["build"]["target"], folder)
        for service in (services["worker"], services["models"])
    }


@pytest.fixture
def node(tmp_path, images):
    with closing(Node(tmp_path, images)) as node:
        yield node


@pytest.fixture
def tansu():
    with brokers.tansu() as broker:
        yield broker
