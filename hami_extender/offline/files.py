"""Kubernetes objects from files, as kubectl, shells and editors write them."""

import contextlib
import gc
import gzip
import io
import json
import re
import sys
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from hami_extender.model.errors import InputError, Malformed, quoted
from hami_extender.model.fields import Json, objects, optional, required, section
from hami_extender.offline.yaml_reader import MAX_DEPTH, yaml_documents

STDIN = "-"
MAX_BYTES = 2**30
"""In one file, once it is unpacked."""

_CHUNK_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_SPACE = re.compile(r"\s*")


class Item(NamedTuple):
    """An object or a document, and where to find it."""

    raw: Json
    place: str

    @property
    def kind(self) -> str:
        """A custom resource has its group after it, since Volcano's Job, for one, is no Job."""
        kind, group = required(self.raw, "kind", str), optional(self.raw, "apiVersion", "").rpartition("/")[0]
        return f"{kind}.{group}" if "." in group and not group.endswith(".k8s.io") else kind

    @property
    def name(self) -> str:
        return optional(section(self.raw, "metadata"), "name", "")

    @property
    def namespace(self) -> str:
        return optional(section(self.raw, "metadata"), "namespace", "")


@contextlib.contextmanager
def reading(place: str) -> Iterator[None]:
    """Puts the place in front of any complaint about the input."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def display_name(path: str | Path) -> str:
    return "standard input" if path == STDIN else str(path)


def read_documents(path: str | Path) -> list[Item]:
    name, documents = display_name(path), []
    with reading(name):
        text = _read_text(path)
        for line, value in _json_documents(text) if _JSON_START.match(text) else yaml_documents(text):
            with reading(f"line {line}"):
                _check_depth(value)
                if value is not None:
                    documents.append(Item(_as_object(value), f"{name}: line {line}"))
        if not documents:
            raise Malformed("it is empty")
        if "items" in (last := documents[-1].raw) and not last.get("kind"):  # kubectl writes the kind last.
            lines = text.rstrip().count("\n") + 1
            raise Malformed(f"line {lines}: it ends without 'kind: List'; was it cut off?")
    return documents


def unpack(document: Item) -> Iterator[Item]:
    """The document itself, or the members of a List."""
    with reading(document.place):
        if not document.raw.get("kind"):
            raise Malformed("expected a Kubernetes object, and this has no kind")
        kind = document.kind
        listed = objects(document.raw, "items") if kind.endswith("List") else None
    if listed is None:
        yield document
        return
    for number, raw in enumerate(listed, 1):
        if kind != "List":  # The API server leaves the kind out of a PodList's items.
            raw.setdefault("kind", kind.removesuffix("List"))
        yield from unpack(Item(raw, f"{document.place}, item {number}"))


def skip_notes(items: Iterable[Item], wanted: Container[str], why: str) -> list[str]:
    skipped = Counter(kind for item in items if (kind := item.kind) not in wanted)
    return [f"Skipped {count} of kind {kind}: {why}." for kind, count in skipped.items()]


def _read_text(path: str | Path) -> str:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as file:
            content = _within_limit(file, size=0 if path == STDIN else Path(path).stat().st_size)
        if content.startswith(_GZIP_MAGIC):
            content = _within_limit(gzip.GzipFile(fileobj=io.BytesIO(content)))
        return content.decode(json.detect_encoding(content))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Malformed(f"its gzip data is cut off or damaged: {error}") from None
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeDecodeError as error:
        raise Malformed(f"byte {error.start}: not {error.encoding.upper()} text") from None


def _within_limit(file: IO[bytes] | gzip.GzipFile, *, size: int = 0) -> bytearray:
    """A size that is known beforehand saves reading a file only to refuse it."""
    content = bytearray()
    while max(size, len(content)) <= MAX_BYTES:
        if not (chunk := file.read(_CHUNK_BYTES)):  # One read up to the limit would reserve all of it.
            return content
        content += chunk
    raise Malformed(f"it is larger than the limit of {MAX_BYTES // 2**20} MiB")


def _json_documents(text: str) -> Iterator[tuple[int, object]]:
    """One value after another, as `cat` and `jq` write them."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        if text.startswith("---", start):
            end = start + 3
            continue
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
            what = "the JSON ends early; was it cut off?" if cut_off else f"not JSON: {error.msg}"
            raise Malformed(f"line {error.lineno}, column {error.colno}: {what}") from None
        except RecursionError:
            raise Malformed(f"line {line}: nested more than {MAX_DEPTH} deep") from None
        except ValueError:
            raise Malformed(f"line {line}: a number has too many digits") from None
        yield line, value


def _as_object(value: object) -> Json:
    if isinstance(value, list):
        return {"kind": "List", "items": value}
    if not isinstance(value, dict):
        raise Malformed(f"expected YAML or JSON objects, as from kubectl get -o yaml, not {quoted(value)}")
    return value


def _check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = gc.get_referents(*level)  # The members of every list and dict, many times as fast as a loop.
    if any(isinstance(each, dict | list) for each in level):
        raise Malformed(f"nested more than {MAX_DEPTH} deep")
