"""Tokens for SASL OAUTHBEARER, by OAuth's client credentials grant."""

import asyncio
import time
from urllib.parse import quote_plus

import aiohttp
import msgspec
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import AuthenticationFailedError

from wenliu.settings import KafkaSettings, reveal

_TIMEOUT = aiohttp.ClientTimeout(5)
_USED_SHARE = 0.8  # of a token's life, so that none expires on its way to the broker


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0


class ClientCredentials(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._asking = settings, asyncio.Lock()
        self._token, self._good_until = "", 0.0

    async def token(self) -> str:
        async with self._asking:
            if (now := time.monotonic()) >= self._good_until:
                try:
                    grant = await self._ask()
                except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
                    raise _no_token(str(error) or "It does not answer.") from None
                self._token = grant.access_token
                self._good_until = now + _USED_SHARE * grant.expires_in
            return self._token

    def extensions(self) -> dict[str, str]:
        return dict(pair.split("=", 1) for pair in self._settings.sasl_oauth_extension)

    async def _ask(self) -> _Grant:
        settings = self._settings
        secret = reveal(settings.sasl_password, settings.sasl_password_file)
        login = (quote_plus(part or "") for part in (settings.sasl_username, secret))  # RFC 6749
        form = {"grant_type": "client_credentials", "scope": settings.sasl_oauth_scope}
        async with aiohttp.request(
            "POST",
            str(settings.sasl_oauth_token_url),
            data={name: value for name, value in form.items() if value},
            headers={"Authorization": aiohttp.encode_basic_auth(*login)},
            allow_redirects=False,
            timeout=_TIMEOUT,
        ) as response:
            if response.status != 200:
                raise _no_token(f"It answers {response.status} {response.reason}.")
            return msgspec.json.decode(await response.read(), type=_Grant, strict=False)


def _no_token(cause: str) -> Exception:
    """As one of aiokafka's own errors, which its connections know how to meet."""
    error: Exception = AuthenticationFailedError(f"The OAuth server gives no token. {cause}")
    return error
