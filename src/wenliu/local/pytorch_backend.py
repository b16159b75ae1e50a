"""Stands in for Triton's C++ PyTorch backend, which NVIDIA's wheel leaves out.

Triton runs this file in a process for each model. Tensors cross by DLPack: the wheel's NumPy
bridge returns empty outputs under NumPy 2.
"""

import json
import warnings
from pathlib import Path
from typing import Any

import torch
import triton_python_backend_utils as triton
from torch.utils.dlpack import from_dlpack, to_dlpack  # type: ignore[attr-defined]


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        threads = config["parameters"].get("INTRA_OP_THREAD_COUNT", {"string_value": "1"})
        torch.set_num_threads(int(threads["string_value"]))
        warnings.simplefilter("ignore")  # TorchScript's deprecation notice
        folder = Path(arguments["model_repository"], arguments["model_version"])
        self._module = torch.jit.load(folder / "model.pt")
        self._outputs = [output["name"] for output in config["output"]]

    def execute(self, requests: list[Any]) -> list[Any]:
        with torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            return [self._answer(request) for request in requests]

    def _answer(self, request: Any) -> Any:
        inputs = {tensor.name(): from_dlpack(tensor.to_dlpack()) for tensor in request.inputs()}
        try:
            outputs = self._module(**inputs)
        except (RuntimeError, torch.jit.Error) as error:
            return triton.InferenceResponse(error=triton.TritonError(str(error)))
        tensors = []
        for name in self._outputs:
            output = outputs[int(name.rpartition("__")[2])]
            # Not `contiguous`: it leaves the strides of empty and one-row tensors as they are.
            dense = output.clone(memory_format=torch.contiguous_format)
            tensors.append(triton.Tensor.from_dlpack(name, to_dlpack(dense)))
        return triton.InferenceResponse(tensors)
