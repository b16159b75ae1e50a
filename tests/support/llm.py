"""A stand-in for an OpenAI-compatible API, which answers by a function of the text."""

import inspect
from contextlib import asynccontextmanager

from aiohttp import web

from support.servers import serving


class Llm:
    """`answer` gives the reply's content or a whole response, and may be a coroutine function."""

    def __init__(self, answer):
        self.answer, self.requests, self.authorizations = answer, [], set()

    @property
    def texts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    @asynccontextmanager
    async def running(self):
        async with serving(web.post("/v1/chat/completions", self._complete)) as url:
            self.url = f"{url}/v1"
            yield self

    async def _complete(self, request):
        self.requests.append(body := await request.json())
        self.authorizations.add(request.headers.get("Authorization"))
        answer = self.answer(body["messages"][-1]["content"])
        answer = await answer if inspect.isawaitable(answer) else answer
        return answer if isinstance(answer, web.Response) else completion(answer)


def completion(content, finish_reason="stop"):
    message = {"role": "assistant", "content": content}
    return web.json_response({"choices": [{"message": message, "finish_reason": finish_reason}]})


def failure(status, message="", code=None, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    error = {"error": {"message": message, "code": code}}
    return web.json_response(error, status=status, headers=named)
