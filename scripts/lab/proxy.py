"""A proxy in front of the API server that makes faults on request.

A call is matched by a regular expression, searched for in text such as
`POST /api/v1/namespaces/a/pods/b/binding`. The method of a watch is `WATCH`.
"""

import asyncio
import contextlib
import json
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable

import aiohttp
from aiohttp import web
from attrs import Factory, define

from scripts.lab.api import eventually
from scripts.lab.control_plane import ControlPlane
from scripts.lab.process import free_port

BINDING = "^POST .*/binding$"
Effect = Callable[[web.Request], Awaitable[web.StreamResponse]]


@define
class Fault:
    pattern: str
    effect: Effect
    times: float
    hits: int = 0
    query: dict[str, str] = Factory(dict)
    """Of the last call that met it."""
    struck: asyncio.Event = Factory(asyncio.Event)
    released: asyncio.Event = Factory(asyncio.Event)

    async def wait(self) -> None:
        """Until a call has met it."""
        await asyncio.wait_for(self.struck.wait(), 60)

    def release(self) -> None:
        """Ends the fault, and lets the calls that it holds go on."""
        self.times = 0
        self.released.set()


@define(eq=False)
class _Watch:
    call: str
    request: web.Request
    response: web.StreamResponse
    upstream: aiohttp.ClientResponse
    stalled: bool = False


class FaultProxy:
    def __init__(self, plane: ControlPlane, http: aiohttp.ClientSession) -> None:
        self._plane, self._http = plane, http
        self._faults: list[Fault] = []
        self._watches: set[_Watch] = set()
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.answered: list[tuple[str, int]] = []
        """Each call that reached the API server, with the status that it gave."""

    def count(self, pattern: str) -> int:
        return sum(bool(re.search(pattern, call)) for call, _ in self.answered)

    async def status_of(self, pattern: str) -> int:
        """Waits for the API server to answer such a call, and returns its first status."""

        async def status() -> int | None:
            return next((status for call, status in self.answered if re.search(pattern, call)), None)

        return await eventually(status, f"a call that matches {pattern!r}")

    async def wait_for_watches(self, *patterns: str) -> None:
        """Until each has a watch that is open and not stalled; by default nodes, pods and quotas."""
        wanted = patterns or ("/nodes$", "/pods$", "/resourcequotas$")

        async def are_open() -> bool:
            return all(any(not watch.stalled for watch in self._open_watches(p)) for p in wanted)

        await eventually(are_open, f"watches that match {wanted}")

    def forbidden(self) -> list[str]:
        return [call for call, status in self.answered if status == 403]

    def fail(self, pattern: str, status: int, *, times: float = 1) -> Fault:
        """Answers `status` without asking the API server."""

        async def effect(_: web.Request) -> web.StreamResponse:
            headers = {"Retry-After": "1"} if status == 429 else {}
            return web.json_response(_failure(status), status=status, headers=headers)

        return self._add(pattern, effect, times)

    def lose_reply(self, pattern: str, *, times: float = 1) -> Fault:
        """Lets the call land, then drops the connection."""

        async def effect(request: web.Request) -> web.StreamResponse:
            await self._forward(request)
            return _drop(request)

        return self._add(pattern, effect, times)

    def hold(self, pattern: str, *, times: float = 1) -> Fault:
        """Keeps the call from the API server until `release`. It then lands, even if its sender has died."""

        async def effect(request: web.Request) -> web.StreamResponse:
            await fault.released.wait()
            return await self._forward(request)

        fault = self._add(pattern, effect, times)
        return fault

    def stall_watches(self, pattern: str = "") -> None:
        """The open watches fall silent, and stay open."""
        for watch in self._open_watches(pattern):
            watch.stalled = True

    def cut_watches(self, pattern: str = "") -> None:
        for watch in self._open_watches(pattern):
            _drop(watch.request)

    async def expire_watches(self, pattern: str = "") -> None:
        """Ends the open watches as the API server does when their version is too old."""
        for watch in self._open_watches(pattern):
            watch.stalled = True
            self._watches.discard(watch)
            await watch.response.write(
                json.dumps({"type": "ERROR", "object": _failure(410)}).encode() + b"\n"
            )
            await watch.response.write_eof()
            watch.upstream.close()

    def _open_watches(self, pattern: str) -> list[_Watch]:
        return [
            watch for watch in self._watches if watch.request.transport and re.search(pattern, watch.call)
        ]

    def _add(self, pattern: str, effect: Effect, times: float) -> Fault:
        self._faults.append(fault := Fault(pattern, effect, times))
        return fault

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        await request.read()
        for fault in self._faults:
            if fault.hits < fault.times and re.search(fault.pattern, _call(request)):
                fault.hits += 1
                fault.query = dict(request.query)
                fault.struck.set()
                return await fault.effect(request)
        return await self._forward(request)

    async def _forward(self, request: web.Request) -> web.StreamResponse:
        headers = {key: request.headers.get(key) for key in ("Authorization", "Accept", "Content-Type")}
        try:
            async with self._http.request(
                request.method,
                self._plane.url + request.raw_path,
                data=await request.read(),
                headers={key: value for key, value in headers.items() if value},
                timeout=aiohttp.ClientTimeout(),
            ) as upstream:
                self.answered.append((_call(request), upstream.status))
                passed = {
                    key: upstream.headers[key]
                    for key in ("Content-Type", "Retry-After")
                    if key in upstream.headers
                }
                if _call(request).startswith("WATCH") and upstream.ok:
                    return await self._stream(
                        _Watch(_call(request), request, web.StreamResponse(headers=passed), upstream)
                    )
                return web.Response(status=upstream.status, body=await upstream.read(), headers=passed)
        except (aiohttp.ClientError, ConnectionError):
            return _drop(request)

    async def _stream(self, watch: _Watch) -> web.StreamResponse:
        await watch.response.prepare(watch.request)
        self._watches.add(watch)
        try:
            async for line in watch.upstream.content:
                if not watch.stalled:
                    await watch.response.write(line)
            # Not even the server's goodbye gets through.
            while watch.stalled and watch.request.transport:
                await asyncio.sleep(0.1)
        finally:
            self._watches.discard(watch)
        return watch.response

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator["FaultProxy"]:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self._plane.cert, self._plane.key)
        runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", self.port, ssl_context=tls).start()
            yield self
        finally:
            await runner.cleanup()


def _call(request: web.Request) -> str:
    is_watch = request.query.get("watch", "").lower() in ("1", "true")
    return f"{'WATCH' if is_watch else request.method} {request.path}"


def _drop(request: web.Request) -> web.StreamResponse:
    if request.transport:
        request.transport.abort()
    return web.Response()


def _failure(code: int) -> dict[str, object]:
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code,
        "message": "made by the proxy",
    }
