import os

# Before NumPy and torch load: tests run side by side, and must not read a developer's settings.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
for name in [name for name in os.environ if name.startswith("WENLIU_")]:
    if not name.startswith("WENLIU_TEST_"):
        del os.environ[name]

from contextlib import ExitStack, nullcontext

import pytest
from hypothesis import settings

from support import brokers
from support.deployment import Deployment
from support.rules import export_rules
from support.triton import Triton
from wenliu.engines import SHIPPED_MODELS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100)
settings.load_profile("seeded")

OUTSIDE = os.environ.get("WENLIU_TEST_BROKERS")
# Runs every fault test with --enrich and two input topics, as some always do.
ENRICH = bool(os.environ.get("WENLIU_TEST_ENRICH"))


@pytest.fixture(scope="session")
def rules_repository(tmp_path_factory):
    repository = tmp_path_factory.mktemp("rules") / "models"
    export_rules(repository)
    return repository


@pytest.fixture(scope="session")
def rules_triton(rules_repository):
    with Triton(rules_repository) as triton:
        yield triton


@pytest.fixture(scope="session")
def shipped_triton():
    with Triton(SHIPPED_MODELS) as triton:
        yield triton


@pytest.fixture
def embedded():
    with brokers.embedded() as broker:
        yield broker


@pytest.fixture(params=["embedded", "tansu", *["outside"] * bool(OUTSIDE)])
def broker(request):
    kinds = {"embedded": brokers.embedded, "tansu": brokers.tansu}
    with kinds.get(request.param, lambda: nullcontext(brokers.Broker(OUTSIDE)))() as broker:
        yield broker


@pytest.fixture
def deploy(request, tmp_path):
    """Makes a deployment, on the shared Triton with the rules unless it is given another."""
    with ExitStack() as cleanup:

        def deploy(broker, triton=None, **options):
            if ENRICH and request.path.stem.endswith(("_faults", "_offsets")):
                options["enrich"] = True
            triton = triton or request.getfixturevalue("rules_triton")
            deployment = Deployment(broker, triton.address, tmp_path, **options)
            cleanup.callback(deployment.close)
            return deployment

        yield deploy
