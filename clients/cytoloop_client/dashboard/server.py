"""Serve the dashboard over HTTP."""

from collections.abc import Callable

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from cytoloop_client import Client, DaemonAway
from cytoloop_client.dashboard.access import HEADERS, Access
from cytoloop_client.dashboard.link import Link
from cytoloop_client.dashboard.routes import Routes

MAX_BODY = 2**16  # bytes


async def serve(
    client: Client, access: Access, host: str, port: int, on_ready: Callable[[int], None]
) -> None:
    """Serve until cancelled. `on_ready` is given the port once pages can be opened."""
    link = Link(client)
    runner = web.AppRunner(
        _application(link, access), access_log=None, shutdown_timeout=1, handler_cancellation=True
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise OSError(f"cannot listen on {host}:{port}: {error.strerror}") from None
        on_ready(runner.addresses[0][1])
        await link.follow()
    finally:
        await runner.cleanup()
        link.close()


def _application(link: Link, access: Access) -> web.Application:
    @web.middleware
    async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if refusal := access.refusal(request):
                return web.Response(status=403, text=refusal)
            return await handler(request)
        except DaemonAway as away:
            return web.Response(status=503, text=str(away))
        except (ValueError, RecursionError, msgspec.DecodeError) as mistake:
            return web.Response(status=400, text=str(mistake))

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)

    application = web.Application(middlewares=[answer], client_max_size=MAX_BODY)
    application.on_response_prepare.append(add_headers)
    application.add_routes(Routes(link, access).table())
    return application
