"""Who may look at the dashboard, and who may change things."""

import ipaddress
import secrets
import socket
from collections.abc import Iterable
from urllib.parse import unquote

from aiohttp import web

from cytoloop_client.sockets import is_loopback

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Access:
    """The rules for a dashboard that listens on `host` and also goes by other `names`.

    If others can reach it, or it holds a key to the daemon (`keyed`), changes need `token`, which
    is made up unless given.
    """

    def __init__(
        self, host: str, names: Iterable[str] = (), token: str | None = None, keyed: bool = False
    ) -> None:
        known = [*names]
        if not is_loopback(host):
            known += [host, socket.gethostname(), socket.getfqdn()]
        self.token = token or (secrets.token_urlsafe(16) if known or keyed else None)
        self._names = {"localhost", *(name.lower() for name in known)}

    def may_control(self, request: web.Request) -> bool:
        offered = unquote(request.headers.get("Authorization", "")).encode(errors="replace")
        return not self.token or secrets.compare_digest(offered, f"Bearer {self.token}".encode())

    def refusal(self, request: web.Request) -> str | None:
        """Why a request must be turned away, if it must."""
        if not self._answers_to(request.url.host or ""):
            return f"to use this name, start the dashboard with --allow-host {request.url.host}"
        if _is_from_another_site(request):
            return "other web sites may not use this dashboard"
        if request.method == "POST" and not self.may_control(request):
            return "this page is read-only; changes need the token that the dashboard printed"
        return None

    def _answers_to(self, host: str) -> bool:
        """Any site can point its own name at this machine, and so pass for the same origin."""
        try:
            ipaddress.ip_address(host)
        except ValueError:
            return host in self._names
        return True


def _is_from_another_site(request: web.Request) -> bool:
    if request.method == "POST" and request.content_type != "application/json":
        return True  # a form; for JSON a browser asks first, and is not given leave
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2] != request.host:
        return True
    fetched_by = request.headers.get("Sec-Fetch-Site", "none")
    return request.path != "/" and fetched_by not in ("none", "same-origin")
