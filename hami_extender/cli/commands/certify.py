"""`hami-extender certify`: the webhook's certificate, with no manual step."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

import click

from hami_extender.kube.certificate import Identity, certify
from hami_extender.kube.client import ApiError, connect


@click.command()
@click.option("--namespace", required=True, help="The Secret's namespace.")
@click.option("--secret", required=True, help="The Secret that keeps the certificate. It must exist.")
@click.option("--webhook", required=True, help="The MutatingWebhookConfiguration that is to trust it.")
@click.option(
    "--directory",
    required=True,
    type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path),
    help="Where to write tls.crt and tls.key.",
)
def command(namespace: str, secret: str, webhook: str, directory: Path) -> None:
    """Make or renew the webhook's certificate.

    Meant for an init container. Replicas may run it at the same time, and all get the same certificate.
    """

    async def run() -> Identity:
        async with connect() as api:
            return await certify(
                api, namespace=namespace, secret=secret, webhook=webhook, now=datetime.now(UTC)
            )

    try:
        identity = asyncio.run(run())
    except ApiError as error:
        raise click.ClickException(str(error)) from None
    (directory / "tls.key").touch(mode=0o600)
    (directory / "tls.key").write_bytes(identity.key)
    (directory / "tls.crt").write_bytes(identity.certificate)
