"""Ask an OpenAI-compatible API for one chat completion at a time.

No error here quotes the server, whose messages may repeat the text or the key.
"""

import asyncio
import logging
import os
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2
import openai
import tenacity

from wenliu.schemas.errors import Unavailable, WenliuError
from wenliu.settings import LlmSettings

KEY_VARIABLE = "OPENAI_API_KEY"
TRIES = 5
BACK_OFF = tenacity.wait_random_exponential(min=0.5)
PATIENCE_SECONDS = 600  # for a rate limit, since the last answer

_ADVICE = {
    401: f"Set {KEY_VARIABLE} to a key for this API.",
    402: "The account is out of credit.",
    403: f"The key in {KEY_VARIABLE} may not use this API or model.",
    404: "Check --llm-model, and --llm, which usually ends in /v1.",
}

logging.getLogger("openai").setLevel(logging.WARNING)  # OPENAI_LOG=debug may log whole requests


class Refused(WenliuError):
    """The API gave no answer for this text, and would give none the next time."""


class Llm:
    def __init__(self, settings: LlmSettings, instructions: str) -> None:
        self._settings, self._instructions = settings, instructions
        key = os.getenv(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise WenliuError(f"{KEY_VARIABLE} must be one line of ASCII.")
        try:
            url = httpx2.URL(settings.llm or "")
            # Texts go only where the user said: with a transport given, HTTP_PROXY is not read.
            transport = httpx2.AsyncHTTPTransport(proxy=settings.llm_proxy)
        except httpx2.InvalidURL:
            raise WenliuError("--llm or --llm-proxy has a bad host or port.") from None
        self._client = openai.AsyncOpenAI(
            base_url=url,
            api_key=key or "none",  # a local server needs none, but the client insists
            timeout=httpx2.Timeout(settings.llm_timeout, connect=10),
            max_retries=0,  # the client's own would not hold the other requests back
            http_client=httpx2.AsyncClient(transport=transport, follow_redirects=False),
        )
        self._last_answer = self._paused_until = time.monotonic()

    async def answer(self, text: str) -> str:
        """Raises `Refused`, `Unavailable` after several tries, or a `WenliuError` for any text."""
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(Unavailable),
            stop=tenacity.stop_after_attempt(TRIES),
            wait=BACK_OFF,
            reraise=True,
        )
        try:
            answer: str = await retrying(self._within_the_rate_limit, text)
        finally:
            self._last_answer = time.monotonic()
        return answer

    async def aclose(self) -> None:
        await self._client.close()

    async def _within_the_rate_limit(self, text: str) -> str:
        back_off = 1.0
        while True:
            while (pause := self._paused_until - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(pause)
            try:
                return await self._request(text)
            except openai.RateLimitError as error:
                until = time.monotonic() + (_retry_after(error.response) or back_off)
                if error.code == "insufficient_quota":
                    raise WenliuError(f"The LLM answers 429. {_ADVICE[402]}") from None
                if until > self._last_answer + PATIENCE_SECONDS:
                    raise WenliuError("The LLM answers 429: its rate limit is used up.") from None
                self._paused_until = max(self._paused_until, until)
                back_off = min(2 * back_off, 30)
            except openai.APIStatusError as error:
                raise _failure(error.status_code) from None
            except openai.APITimeoutError:
                raise Unavailable("The LLM does not answer in time. See --llm-timeout.") from None
            except openai.APIConnectionError as error:
                cause = (
                    error.__cause__ if isinstance(error.__cause__, httpx2.ConnectError) else None
                )
                raise Unavailable(
                    f"Cannot reach the LLM: {cause or 'the connection broke'}."
                ) from None

    async def _request(self, text: str) -> str:
        try:
            completion = await self._client.chat.completions.create(
                model=self._settings.llm_model or "",
                messages=[
                    {"role": "system", "content": self._instructions},
                    {"role": "user", "content": text},
                ],
                temperature=self._settings.llm_temperature,
            )
            choice = completion.choices[0]
            if choice.finish_reason == "length":  # one label may be the start of another
                raise Refused("The LLM's answer was cut short.")
            return (choice.message.content or "").strip()
        except (AttributeError, LookupError, TypeError, ValueError):  # the client checks nothing
            raise Refused("The answer is no chat completion. Check --llm.") from None


def _failure(status: int) -> WenliuError:
    said = f"The LLM answers {status}."
    if status in (400, 413, 422):
        return Refused(f"{said} It refuses the text, its length, --llm-model or --llm-temperature.")
    if status in (408, 409) or status >= 500:
        return Unavailable(said)
    if status < 400:
        return WenliuError(f"{said} A redirect is not followed, so give --llm the final URL.")
    return WenliuError(f"{said} {_ADVICE.get(status, 'Check --llm.')}")


def _retry_after(response: httpx2.Response) -> float:
    """In seconds, or 0 if the server names no time."""
    value = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0
