"""What every network must pass, and the rules that NVIDIA's C++ backend sets for an export."""

import re
import zipfile

import numpy as np
import pytest
import tiny_classifiers
import tiny_typo
import torch
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import DataType, ModelConfig

from support.triton import Triton
from wenliu import Wenliu
from wenliu.engines import SHIPPED_MODELS, versions
from wenliu.engines.in_process import InProcessEngine, load_module
from wenliu.engines.triton import TritonEngine
from wenliu.settings import TritonSettings
from wenliu.training.export import export

NETWORKS = tiny_classifiers.TINY | tiny_typo.TINY
TASKS = ["question", "sentiment", "typo", "aspect"]
DTYPES = {"BOOL": torch.bool, "UINT8": torch.uint8, "INT32": torch.int32, "INT64": torch.int64}
DTYPES["FP32"] = torch.float32


@pytest.fixture(scope="module")
def tiny():
    return {name: build() for name, build in NETWORKS.items()}


@pytest.fixture(scope="module")
def repository(tiny, tmp_path_factory):
    repository = tmp_path_factory.mktemp("tiny") / "models"
    for network in tiny.values():
        export(network.served, network.sample, network.outputs, repository)
    return repository


@pytest.fixture(scope="module")
def wenliu(repository):
    with Wenliu(model_repo=repository) as opened:
        yield opened


@pytest.fixture(scope="module")
def triton(repository):
    with Triton(repository) as server:
        yield server


async def outputs(engine, network):
    (model,) = [m for m in await engine.models() if m.name == network.served.model_name]
    return await engine.infer(model, network.sample)


def assert_same(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)


def numbers(result):
    spans = result.get("errors") or result.get("aspects", ())
    places = [n for span in spans for n in (span["start"], span["end"], span["probability"])]
    return [result.get("probability"), *result.get("probabilities", {}).values(), *places]


def answer(result):
    if "aspects" in result:
        return [(a["start"], a["end"], a["aspect"], a["sentiment"]) for a in result["aspects"]]
    return result.get("label", result.get("has_error"))


@pytest.mark.parametrize("task", TASKS)
def test_it_overfits_a_tiny_set(tiny, wenliu, task):
    results = [each[task] for each in wenliu.analyze(tiny[task].answers, task)]
    assert list(map(answer, results)) == list(tiny[task].answers.values())


@pytest.mark.parametrize("task", TASKS)
def test_batched_equals_single(tiny, wenliu, task):
    texts = [*tiny[task].answers, "好", "".join(tiny[task].answers) * 3]
    for text, batched in zip(texts, wenliu.analyze(texts, task), strict=True):
        (single,) = wenliu.analyze(text, task)
        assert numbers(batched[task]) == pytest.approx(numbers(single[task]), abs=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
async def test_export_equals_eager(tiny, repository, name):
    inputs = {key: torch.from_numpy(array) for key, array in tiny[name].sample.items()}
    with torch.no_grad():
        _, *eager = tiny[name].served(**inputs)
    assert_same(await outputs(InProcessEngine(repository), tiny[name]), eager)


@pytest.mark.parametrize("name", NETWORKS)
async def test_triton_equals_in_process(tiny, repository, triton, name):
    engine = TritonEngine(TritonSettings(triton=triton.address))
    served = await outputs(engine, tiny[name])
    await engine.close()
    assert_same(served, await outputs(InProcessEngine(repository), tiny[name]))


def test_new_exports_keep_the_rules(repository):
    for folder in repository.iterdir():
        assert_export_rules(folder)


@pytest.mark.parametrize("folder", sorted(SHIPPED_MODELS.glob("*_*")), ids=lambda path: path.name)
def test_shipped_models_keep_the_rules_and_have_a_card(folder):
    assert_export_rules(folder)
    assert (folder / "README.md").read_text("utf-8").startswith("# ")


def assert_export_rules(folder):
    config = text_format.Parse((folder / "config.pbtxt").read_text("utf-8"), ModelConfig())
    file = folder / str(versions(folder)[-1]) / "model.pt"
    module = load_module(file)
    assert (config.platform, config.runtime) == ("pytorch_libtorch", "")
    assert config.parameters["DISABLE_OPTIMIZED_EXECUTION"].string_value == "true"
    assert config.parameters["INTRA_OP_THREAD_COUNT"].string_value == "1"
    assert not any(getattr(part, "training", False) for part in module.modules())

    _, *arguments = module.forward.schema.arguments
    declared = {(each.name, "Tensor", False) for each in config.input}
    assert {(a.name, str(a.type), a.has_default_value()) for a in arguments} == declared

    def dtype(tensor):
        return DTYPES[DataType.Name(tensor.data_type).removeprefix("TYPE_")]

    zeros = config.model_warmup[0].inputs.items()
    returned = module(**{name: torch.zeros(*t.dims, dtype=dtype(t)) for name, t in zeros})
    assert isinstance(returned, tuple)
    for index, (tensor, output) in enumerate(zip(returned, config.output, strict=True)):
        assert output.name.endswith(f"__{index}")
        assert (tensor.dtype, tensor.dim()) == (dtype(output), len(output.dims))

    with zipfile.ZipFile(file) as archive:
        code = "".join(archive.read(n).decode() for n in archive.namelist() if n.endswith(".py"))
    assert not re.search(r'torch\.device\("|flatten_parameters', code)
