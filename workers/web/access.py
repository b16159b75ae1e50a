"""Who may call: this machine, or whoever has the token, and never another site's page."""

import hmac
import re
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from pydantic import SecretStr

from wenliu.settings import reveal
from wenliu.workers.settings import is_loopback
from wenliu.workers.web.refusals import Refusal

_PORT = re.compile(r":\d+$")


@dataclass(frozen=True)
class Access:
    token: SecretStr | None = None
    token_file: Path | None = None

    @property
    def needs_token(self) -> bool:
        return bool(self.token or self.token_file)

    def check(self, call: web.Request) -> None:
        """The page's own files and the probes need no token: browsers and kubelets send none."""
        if not self.needs_token:
            _check_host(call)
        if call.path.startswith("/v1/"):
            _check_site(call)
            if self.needs_token:
                self._check_token(call)

    def _check_token(self, call: web.Request) -> None:
        scheme, _, given = call.headers.get("Authorization", "").partition(" ")
        expected = (reveal(self.token, self.token_file) or "").strip()
        matches = hmac.compare_digest(given.strip().encode(errors="replace"), expected.encode())
        if not (expected and matches and scheme.lower() == "bearer"):
            raise Refusal("unauthorized", "Send the token as `Authorization: Bearer TOKEN`.")


def _check_host(call: web.Request) -> None:
    """A site can point its own name at 127.0.0.1, and its page is then no longer cross-site."""
    if not is_loopback(_PORT.sub("", call.host).strip("[]")):
        detail = "Call this server as localhost or 127.0.0.1. Any other name needs WENLIU_TOKEN."
        raise Refusal("unknown_host", detail)


def _check_site(call: web.Request) -> None:
    """Browsers set these headers themselves. Without CORS they still send a form or plain text."""
    if site := call.headers.get("Sec-Fetch-Site"):
        foreign = site not in ("same-origin", "none")
    else:  # which browsers leave out on plain HTTP, except to loopback
        origin = call.headers.get("Origin")
        foreign = origin is not None and origin.partition("://")[2] != call.host
    if foreign:
        raise Refusal("cross_site", "Another site's page may not call this server.")
