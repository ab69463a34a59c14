"""Answers as JSON. A field `idle_cards` is written `idleCards`, so renaming one changes the format."""

import json
from functools import cache
from typing import Any

import attrs

from hami_extender.model.fields import Json

FORMAT_VERSION = 1


def to_json(*values: object, **fields: object) -> str:
    """One object, with the fields of these attrs values and then those named."""
    document: Json = {"formatVersion": FORMAT_VERSION}
    for value in values:
        document |= _fields(value)
    document |= {_camel_case(name): _plain(value) for name, value in fields.items()}
    return json.dumps(document, indent=2)


def _plain(value: object) -> object:
    if attrs.has(type(value)):
        return _fields(value)
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return value._asdict() if hasattr(value, "_asdict") else [_plain(each) for each in value]
    return value


def _fields(value: Any) -> Json:
    return {_camel_case(name): _plain(getattr(value, name)) for name in attrs.fields_dict(type(value))}


@cache
def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))
