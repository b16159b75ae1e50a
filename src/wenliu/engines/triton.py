"""Run models on one Triton server, over one asynchronous gRPC connection."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any

# gRPC's own notes on every reconnection would go to stderr, past our logging.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")

import grpc
import numpy as np
from tritonclient.grpc import service_pb2 as messages
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub
from tritonclient.utils import np_to_triton_dtype, triton_to_np_dtype

from wenliu.engines import MANIFEST_OUTPUT, Model, read_manifest
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.errors import InferenceFailed, Unavailable, WenliuError
from wenliu.schemas.manifest import Manifest
from wenliu.settings import TritonSettings, reveal
from wenliu.tensors.arrays import Array, Tensors

_READY_TIMEOUT = 5
_MODEL_FAULTS = (grpc.StatusCode.INTERNAL, grpc.StatusCode.INVALID_ARGUMENT)


class TritonEngine:
    def __init__(self, settings: TritonSettings, address: str | None = None) -> None:
        """`address` picks one of the replicas behind the name in `settings`."""
        self._address = address or settings.triton
        self._timeout = settings.triton_timeout
        token = reveal(settings.triton_token, settings.triton_token_file)
        if token and not (token.isascii() and token.isprintable()):
            raise WenliuError("Triton's token must be one line of ASCII.")
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        self._manifests: dict[str, bytes] = {}
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.default_authority", settings.triton),  # the name that a certificate must bear
            ("grpc.enable_http_proxy", 0),  # https_proxy is set for the internet, not for Triton
            ("grpc.use_local_subchannel_pool", 1),  # a new engine is a new connection
        ]
        authority = settings.triton_ca_file
        if (token or authority) if settings.triton_tls is None else settings.triton_tls:
            trust = grpc.ssl_channel_credentials(authority and authority.read_bytes())
            self._channel = grpc.aio.secure_channel(self._address, trust, options)
        else:
            self._channel = grpc.aio.insecure_channel(self._address, options)
        self._stub = GRPCInferenceServiceStub(self._channel)
        self._closed = False

    async def require_ready(self) -> None:
        request = messages.ServerReadyRequest()
        if not (await self._call(self._stub.ServerReady, request, _READY_TIMEOUT)).ready:
            raise Unavailable(f"Triton at {self._address} is loading, stopping or has a bad model.")

    async def models(self) -> Sequence[Model[Manifest]]:
        try:
            await self.require_ready()
            request = messages.RepositoryIndexRequest(ready=True)
            index = await self._call(self._stub.RepositoryIndex, request)
            names = sorted({entry.name for entry in index.models})
            described = await all_or_first_error(self._describe(name) for name in names)
            await self.require_ready()  # a server that has begun to stop lists only some models
        except InferenceFailed as error:
            raise Unavailable(f"A model fails on every input. {error}") from None
        if models := [model for model in described if model]:
            return models
        raise Unavailable(f"Triton at {self._address} serves no wenliu model.")

    async def infer(self, model: Model[Manifest], inputs: Tensors) -> Sequence[Array]:
        manifest, *outputs = await self._infer(model.name, model.version, inputs)
        if manifest.tobytes() != self._manifests[model.name]:
            raise Unavailable(f"Triton at {self._address} has replaced {model.name}.")
        return outputs

    async def close(self) -> None:
        self._closed = True
        await self._channel.close()

    async def _describe(self, name: str) -> Model[Manifest] | None:
        """Read a model's manifest by running it on zeros. Other people's models give None."""
        request = messages.ModelMetadataRequest(name=name)
        metadata = await self._call(self._stub.ModelMetadata, request)
        if not any(output.name == MANIFEST_OUTPUT for output in metadata.outputs):
            return None
        version = max(map(int, metadata.versions))
        zeros = {
            tensor.name: np.zeros(np.abs(tensor.shape), triton_to_np_dtype(tensor.datatype))
            for tensor in metadata.inputs
        }
        manifest, *_ = await self._infer(name, version, zeros)
        self._manifests[name] = manifest.tobytes()
        return Model(name, version, read_manifest(name, self._manifests[name]))

    async def _infer(self, name: str, version: int, inputs: Tensors) -> list[Array]:
        request = messages.ModelInferRequest(model_name=name, model_version=str(version))
        for key, array in inputs.items():
            request.inputs.add(
                name=key, datatype=np_to_triton_dtype(array.dtype), shape=array.shape
            )
            request.raw_input_contents.append(array.tobytes())
        response = await self._call(self._stub.ModelInfer, request)
        outputs = {
            int(tensor.name.rpartition("__")[2]): np.frombuffer(
                raw, triton_to_np_dtype(tensor.datatype)
            ).reshape(tensor.shape)
            for tensor, raw in zip(response.outputs, response.raw_output_contents, strict=True)
        }
        return [outputs[index] for index in sorted(outputs)]

    async def _call(self, method: Any, request: Any, seconds: float | None = None) -> Any:
        if self._closed:
            raise Unavailable(f"The connection to Triton at {self._address} was given up.")
        try:
            return await method(request, timeout=seconds or self._timeout, metadata=self._metadata)
        except grpc.aio.AioRpcError as error:
            # A TorchScript failure is a traceback, whose last line gives the cause.
            cause = (error.details() or "no details").strip().splitlines()[-1]
            if error.code() in _MODEL_FAULTS:
                raise InferenceFailed(f"{getattr(request, 'model_name', '')}: {cause}") from None
            raise Unavailable(f"Triton at {self._address}: {error.code().name}: {cause}") from None
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            # Closing a channel cancels its calls, which must not look like our own cancellation.
            raise Unavailable(f"The connection to Triton at {self._address} was closed.") from None
