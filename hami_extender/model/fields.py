"""Typed access to decoded JSON, with errors that name the field."""

from collections.abc import Container
from typing import Any, TypeVar

from hami_extender.model.errors import Malformed, quoted

Json = dict[str, Any]
T = TypeVar("T")

_KINDS: dict[type, str] = {
    dict: "an object",
    list: "a list",
    str: "text",
    int: "a whole number",
    bool: "true or false",
}


def optional(parent: Json, key: str, default: T) -> T:
    """The field, which must be of the default's type. Null counts as absent."""
    value = parent.get(key)
    if value is None:
        return default
    if type(value) is not type(default):
        raise Malformed(f"{key} must be {_KINDS[type(default)]}, not {quoted(value)}")
    return value


def required(parent: Json, key: str, kind: type[T]) -> T:
    if parent.get(key) in (None, ""):
        raise Malformed(f"{key} is missing")
    return optional(parent, key, kind())


def objects(parent: Json, key: str) -> list[Json]:
    return as_objects(value, key) if (value := parent.get(key)) else []


def as_objects(value: object, name: str) -> list[Json]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise Malformed(f"{name} must be a list of objects")
    return value


def section(parent: Json, key: str) -> Json:
    found = parent.get(key)
    return found if type(found) is dict else optional(parent, key, {})


def texts(parent: Json, key: str, keep: Container[str] | None = None) -> dict[str, str]:
    """A map of labels or annotations, or those of its keys that are in `keep`."""
    found = section(parent, key)
    return {name: optional(found, name, "") for name in found if keep is None or name in keep}


def quantities(parent: Json, key: str) -> dict[str, str]:
    """The extended resources of a resource list. Files may leave their numbers unquoted."""
    found = section(parent, key)
    return {name: str(amount) for name, amount in found.items() if "/" in str(name) and amount is not None}
