"""The way to the API server."""

import json

import pytest

from hami_extender.kube.client import connect
from tests.kube.stub import stub_api


@pytest.mark.parametrize(("no_proxy", "want"), [("", "proxy"), ("127.0.0.1", "server")])
async def test_the_proxy_variables_are_followed(stub, tmp_path, monkeypatch, no_proxy, want):
    (folder := tmp_path / "proxy").mkdir()
    async with stub_api(folder) as proxy:
        stub.objects["/version"], proxy.objects["/version"] = {"by": "server"}, {"by": "proxy"}
        (cluster,) = json.loads(proxy.kubeconfig.read_text())["clusters"]
        monkeypatch.setenv("http_proxy", cluster["cluster"]["server"])
        monkeypatch.setenv("no_proxy", no_proxy)

        async with connect(kubeconfig=str(stub.kubeconfig)) as api:
            assert await api.get("/version") == {"by": want}
