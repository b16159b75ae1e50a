"""The server that a user would write: FastAPI, and `Wenliu.analyze` for each request."""

import os

import msgspec
import uvicorn
from fastapi import FastAPI, Response

from wenliu import Wenliu
from wenliu.schemas.messages import Request

app, wenliu = FastAPI(), Wenliu()


@app.post("/v1/analyze")
def analyze(request: Request) -> Response:
    (answer,) = wenliu.analyze(request.text, request.tasks)
    return Response(msgspec.json.encode(answer), media_type="application/json")


@app.get("/readyz")
def readyz() -> None:
    pass


port = int(os.environ["WENLIU_PORT"])
uvicorn.run(app, port=port, loop="uvloop", http="httptools", log_level="warning")
