"""Opening and closing the two ports."""

import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from aiohttp import web
from attrs import frozen

from hami_extender.model.errors import InputError
from hami_extender.server.app import Network, extender_app, metrics_app
from hami_extender.server.cluster import Cluster
from hami_extender.server.tls import Certificate


class Address(NamedTuple):
    """An empty host is every interface, and port 0 is any free one."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


ANY_LOOPBACK_PORT = Address("127.0.0.1", 0)


@frozen(kw_only=True)
class Listeners:
    extender: Address = ANY_LOOPBACK_PORT
    metrics: Address = ANY_LOOPBACK_PORT
    certificate: Certificate | None = None
    allow_from: Sequence[Network] = ()
    legacy_metrics: bool = False


class Urls(NamedTuple):
    extender: str
    metrics: str


@asynccontextmanager
async def listening(cluster: Cluster, listeners: Listeners) -> AsyncIterator[Urls]:
    async with AsyncExitStack() as stack:
        stack.push_async_callback(cluster.tasks.stop)
        certificate = listeners.certificate
        if certificate:
            cluster.tasks.start("certificate", certificate.keep_current())
        verbs = extender_app(cluster, listeners.allow_from)
        metrics = metrics_app(cluster, legacy=listeners.legacy_metrics)
        yield Urls(
            await _open(stack, verbs, listeners.extender, certificate.context if certificate else None),
            await _open(stack, metrics, listeners.metrics, None) + "/metrics",
        )


async def _open(
    stack: AsyncExitStack, app: web.Application, address: Address, tls: ssl.SSLContext | None
) -> str:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, address.host or None, address.port, ssl_context=tls, backlog=1024).start()
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}") from None
    return f"{'https' if tls else 'http'}://{Address(*runner.addresses[0][:2])}"
