"""The webhook's self-signed certificate, which replicas share through a Secret."""

import base64
import contextlib
import ipaddress
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from attrs import frozen
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from hami_extender.kube.client import Api, ApiError
from hami_extender.kube.paths import path
from hami_extender.model.fields import Json

LIFETIME = timedelta(days=3650)
RENEW_BEFORE = LIFETIME / 2
"""Renewal happens only as a pod starts, so this is how long a pod may run."""
CLOCK_SKEW = timedelta(hours=1)
ATTEMPTS = 10
SECRET_KEYS = ("tls.crt", "tls.key", "ca.crt")


@frozen
class Identity:
    """All in PEM. `trusted` also has the certificate before this one, which older replicas still serve."""

    certificate: bytes
    key: bytes
    trusted: bytes


async def certify(api: Api, *, namespace: str, secret: str, webhook: str, now: datetime) -> Identity:
    """Make sure that the Secret has a good certificate, and that the webhook's configuration trusts it."""
    secret_path = path("secrets", namespace=namespace, name=secret)
    webhook_path = path(
        "mutatingwebhookconfigurations", name=webhook, group="admissionregistration.k8s.io/v1"
    )
    for _ in range(ATTEMPTS - 1):
        try:
            return await _settle(api, secret_path, webhook_path, now)
        except ApiError as error:
            if error.status != 409:  # Another replica wrote first. Go on from what it wrote.
                raise
    return await _settle(api, secret_path, webhook_path, now)


async def _settle(api: Api, secret_path: str, webhook_path: str, now: datetime) -> Identity:
    # In this order, a replica with an outdated Secret cannot overwrite a newer bundle.
    configuration = await api.get(webhook_path)
    secret = await api.get(secret_path)
    webhooks = configuration.get("webhooks", [])
    hosts = {_host(webhook["clientConfig"]) for webhook in webhooks}

    stored = Identity(*(base64.b64decode(secret.get("data", {}).get(key, "")) for key in SECRET_KEYS))
    if (identity := _renewed(stored, hosts, now)) != stored:
        values = map(_base64, (identity.certificate, identity.key, identity.trusted))
        await _patch_unchanged(
            api, secret_path, secret, {"data": dict(zip(SECRET_KEYS, values, strict=True))}
        )

    bundle = _base64(identity.trusted)
    if any(webhook["clientConfig"].get("caBundle") != bundle for webhook in webhooks):
        for webhook in webhooks:
            webhook["clientConfig"]["caBundle"] = bundle
        await _patch_unchanged(api, webhook_path, configuration, {"webhooks": webhooks})
    return identity


async def _patch_unchanged(api: Api, at: str, read: Json, changes: Json) -> None:
    await api.patch(at, {"metadata": {"resourceVersion": read["metadata"]["resourceVersion"]}, **changes})


def _host(client_config: Json) -> x509.GeneralName:
    """The name under which the API server calls a webhook."""
    if service := client_config.get("service"):
        return x509.DNSName(f"{service['name']}.{service['namespace']}.svc")
    host = urlsplit(client_config["url"]).hostname or ""
    with contextlib.suppress(ValueError):
        return x509.IPAddress(ipaddress.ip_address(host))
    return x509.DNSName(host)


def _renewed(stored: Identity, hosts: set[x509.GeneralName], now: datetime) -> Identity:
    try:
        certificate = x509.load_pem_x509_certificate(stored.certificate)
        key = load_pem_private_key(stored.key, password=None)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (ValueError, TypeError, x509.ExtensionNotFound):
        return _issue(hosts, now, also_trusted=b"")
    if (
        stored.trusted
        and key.public_key() == certificate.public_key()
        and hosts <= set(names)
        and now + RENEW_BEFORE < certificate.not_valid_after_utc
    ):
        return stored
    return _issue(hosts, now, also_trusted=certificate.public_bytes(Encoding.PEM))


def _issue(hosts: set[x509.GeneralName], now: datetime, *, also_trusted: bytes) -> Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    serial = x509.random_serial_number()
    # Some verifiers try only the first certificate of a name, so each in a bundle needs its own.
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"hami-extender {serial:x}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(now - CLOCK_SKEW)
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.SubjectAlternativeName(sorted(hosts, key=str)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(Encoding.PEM)
    )
    key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return Identity(certificate, key_pem, certificate + also_trusted)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
