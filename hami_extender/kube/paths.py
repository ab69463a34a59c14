"""API paths, made only of names that Kubernetes allows."""

import re

from hami_extender.model.errors import Malformed, quoted

_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)


def is_name(text: str) -> bool:
    return len(text) <= 253 and _SUBDOMAIN.fullmatch(text) is not None


def is_label_value(text: str) -> bool:
    return _LABEL_VALUE.fullmatch(text) is not None


def checked_name(text: str) -> str:
    if not is_name(text):
        raise Malformed(f"{quoted(text)} is not a Kubernetes name")
    return text


def path(resource: str, *, namespace: str | None = None, name: str | None = None, group: str = "") -> str:
    """`group` includes its version, as in `policy/v1`."""
    parts = [f"/apis/{group}" if group else "/api/v1"]
    if namespace is not None:
        parts += ["namespaces", checked_name(namespace)]
    parts.append(resource)
    if name is not None:
        parts.append(checked_name(name))
    return "/".join(parts)
