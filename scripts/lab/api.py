"""A small client for the API server, with an administrator's rights."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any

import aiohttp
import orjson

from scripts.lab.control_plane import ControlPlane

Json = dict[str, Any]


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status, self.message = status, message


def collection_path(obj: Json) -> str:
    version, kind = obj["apiVersion"], obj["kind"].lower()
    root = "/api/v1" if version == "v1" else f"/apis/{version}"
    if namespace := obj["metadata"].get("namespace"):
        root += f"/namespaces/{namespace}"
    plural = {"s": f"{kind}es", "y": f"{kind[:-1]}ies"}.get(kind[-1], f"{kind}s")
    return f"{root}/{plural}"


def object_path(obj: Json) -> str:
    return f"{collection_path(obj)}/{obj['metadata']['name']}"


class Api:
    """Every object that it returns has its `kind` and `apiVersion`, so it can be handed back."""

    def __init__(self, plane: ControlPlane, http: aiohttp.ClientSession) -> None:
        self._url, self._http = plane.url, http
        self._headers = {"Authorization": f"Bearer {plane.admin_token}"}

    async def call(self, method: str, path: str, body: Json | None = None, *, media: str = "json") -> Json:
        data = None if body is None else orjson.dumps(body)
        headers = {**self._headers, "Content-Type": f"application/{media}"}
        async with self._http.request(method, self._url + path, data=data, headers=headers) as reply:
            if reply.status >= 400:
                is_status = reply.content_type == "application/json"
                raise ApiError(
                    reply.status, (await reply.json())["message"] if is_status else await reply.text()
                )
            return orjson.loads(await reply.read())

    async def get(self, path: str) -> Json:
        return await self.call("GET", path)

    async def items(self, path: str) -> list[Json]:
        return _typed_items(await self.get(path))

    async def read(self, obj: Json) -> Json:
        """The object as it is now."""
        return await self.get(object_path(obj))

    async def create(self, obj: Json) -> Json:
        return await self.call("POST", collection_path(obj), obj)

    async def create_all(self, objects: Iterable[Json]) -> list[Json]:
        at_once = asyncio.Semaphore(16)

        async def create(obj: Json) -> Json:
            async with at_once:
                return await self.create(obj)

        return await asyncio.gather(*map(create, objects))

    async def apply(self, obj: Json) -> Json:
        path = f"{object_path(obj)}?fieldManager=lab&force=true"
        return await self.call("PATCH", path, obj, media="apply-patch+yaml")

    async def patch(self, obj: Json, changes: Json, subresource: str = "") -> Json:
        path = f"{object_path(obj)}/{subresource}".rstrip("/")
        return await self.call("PATCH", path, changes, media="merge-patch+json")

    async def annotate(self, obj: Json, annotations: dict[str, str | None]) -> Json:
        return await self.patch(obj, {"metadata": {"annotations": annotations}})

    async def delete(self, obj: Json, *, grace_seconds: int = 0) -> None:
        await self.call("DELETE", f"{object_path(obj)}?gracePeriodSeconds={grace_seconds}")

    async def follow(self, path: str, selector: str = "") -> AsyncIterator[tuple[str, Json]]:
        """Yields (event type, object) for ever. After a break, every object comes as ADDED again."""
        path = f"{path}?fieldSelector={selector}"
        while True:
            with contextlib.suppress(aiohttp.ClientError, ApiError):
                listed = await self.get(path)
                for obj in _typed_items(listed):
                    yield "ADDED", obj
                url = f"{self._url}{path}&watch=1&resourceVersion={listed['metadata']['resourceVersion']}"
                async with self._http.get(
                    url, headers=self._headers, timeout=aiohttp.ClientTimeout(), raise_for_status=True
                ) as reply:
                    async for line in reply.content:
                        event = orjson.loads(line)
                        if event["type"] != "ERROR":
                            yield event["type"], event["object"]
            await asyncio.sleep(0.1)


def _typed_items(listed: Json) -> list[Json]:
    kind = {"apiVersion": listed["apiVersion"], "kind": listed["kind"].removesuffix("List")}
    return [kind | item for item in listed["items"]]


async def eventually(probe: Callable[[], Awaitable[Any]], what: str, seconds: float = 60) -> Any:
    """Asks until the answer is true, and returns it."""
    deadline = asyncio.get_running_loop().time() + seconds
    pause = 0.01
    while not (answer := await probe()):
        if asyncio.get_running_loop().time() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        await asyncio.sleep(pause := min(pause * 1.5, 0.2))
    return answer
