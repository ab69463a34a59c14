"""The process itself: readiness, TLS, bad requests, and what it writes without being asked."""

import asyncio
import io
import json
import math
import ssl

from scripts.lab.api import eventually
from scripts.lab.objects import REGISTER, annotations_of, gpu_node, gpu_pod

HANDSHAKE = "hami.io/node-handshake"
NODE_LABEL = "hami.io/vgpu-node"


async def test_it_is_not_ready_until_the_first_lists_are_in(lab, proxy):
    await lab.install()
    slow_list = proxy.hold("^GET /api/v1/resourcequotas$", times=math.inf)
    extender = await lab.start_extender(via=proxy, wait_for="healthz")
    await slow_list.wait()
    await proxy.wait_for_watches("/nodes$", "/pods$")

    assert await extender.status("readyz") == 503
    slow_list.release()
    await extender.wait_for("readyz")


async def connect(lab, extender):
    host, port = extender.address.split(":")
    return await asyncio.open_connection(host, port, ssl=lab.plane.tls)


async def served_certificate(lab, extender):
    _, writer = await connect(lab, extender)
    certificate = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
    writer.close()
    return certificate


async def test_a_new_certificate_is_served_once_its_key_has_come_too(lab, tmp_path):
    extender = await lab.start_extender()
    old = await served_certificate(lab, extender)
    reader, writer = await connect(lab, extender)
    new_key = tmp_path / "new.key"

    lab.plane.issue_certificate(extender.cert, new_key)
    for _ in range(30):
        assert await served_certificate(lab, extender) == old
        await asyncio.sleep(0.1)
    new_key.replace(extender.key)

    async def is_renewed():
        return await served_certificate(lab, extender) == ssl.PEM_cert_to_DER_cert(extender.cert.read_text())

    await eventually(is_renewed, "the new certificate")
    writer.write(b"GET /healthz HTTP/1.1\r\nHost: lab\r\n\r\n")
    assert b" 200 " in await reader.readline()
    writer.close()


async def test_malformed_bodies_get_clear_answers_and_change_nothing(lab, proxy):
    await lab.api.create(gpu_node("a"))
    pod = await lab.api.create(gpu_pod(lab.namespace, "p", mib=1000))
    extender = await lab.start_extender("--reservation-timeout=10m", via=proxy)
    await extender.filter(pod, ["a"])
    bind = {"PodName": "p", "PodNamespace": lab.namespace, "PodUID": pod["metadata"]["uid"], "Node": "a"}
    unreadable = [b"", b"{", b"[]", b"{}", b"null", b"\xff\xfe", b"[" * 100_000, b" " * (32 * 2**20) + b"{}"]
    wrong = {
        "filter": [
            {"Pod": pod},
            {"Pod": "p", "NodeNames": ["a"]},
            {"Pod": pod, "NodeNames": "a"},
            {"Pod": pod, "NodeNames": [["a"]]},
            {"Pod": pod | {"spec": {"containers": 7}}, "NodeNames": ["a"]},
        ],
        "bind": [
            bind | {"Node": None},
            bind | {"Node": "../pods"},
            bind | {"PodName": "p/status"},
            bind | {"PodNamespace": 7},
            bind | {"PodUID": "another"},
        ],
        "webhook": [{"request": 7}, {"request": {"uid": "1", "object": 7}}],
    }

    for route, bodies in wrong.items():
        for body in unreadable + [json.dumps(body).encode() for body in bodies]:
            async with lab.http.post(f"{extender.url}/{route}", data=io.BytesIO(body)) as reply:
                answer = await reply.json()
            if route == "webhook":
                assert not answer["response"]["allowed"], body[:200]
                assert answer["response"]["status"]["message"], body[:200]
            else:
                assert (reply.status, bool(answer.get("Error"))) == (200, True), (route, body[:200], answer)

    assert await extender.samples("hami_extender_reservations") == [1]
    assert await lab.api.read(pod) == pod
    assert await extender.bind(pod, "a") == ""


async def test_an_unreadable_node_or_pod_does_not_affect_the_others(lab):
    spoiled = await lab.api.create(gpu_node("a"))
    await lab.api.annotate(spoiled, {REGISTER: '[{"id": '})
    await lab.api.create(gpu_node("b"))
    rows = {"hami.io/vgpu-devices-allocated": "GPU-b-0,NVIDIA,lots:;"}
    # Escaped, this is a line of 6 MB on the watch.
    padding = [{"name": "PADDING", "value": "<" * 1_000_000}]
    await lab.start()

    odd = gpu_pod(lab.namespace, "odd", cards=0, nodeName="a", annotations=rows)
    odd["spec"]["containers"][0]["env"] = padding
    await lab.api.create(odd)
    pod = await lab.api.create(gpu_pod(lab.namespace, "p"))

    assert (await lab.bound(pod))["spec"]["nodeName"] == "b"
    await lab.api.delete(spoiled)
    assert await lab.audit() == []


async def test_handshakes_are_asked_for_only_where_the_vendor_has_cards(lab):
    node, bare = await lab.api.create_all([gpu_node("a"), gpu_node("bare")])
    await lab.api.annotate(bare, {REGISTER: None})
    await lab.install()
    await lab.start_extender("--enable-ascend")

    async def is_asked():
        return annotations_of(await lab.api.read(node)).get(HANDSHAKE, "").startswith("Requesting_")

    await eventually(is_asked, "the first handshake")
    await lab.api.annotate(node, {HANDSHAKE: "Reported 2030-01-01 00:00:00"})
    await eventually(is_asked, "the plugin's report to be answered")

    assert annotations_of(await lab.api.read(node)).keys() == {REGISTER, HANDSHAKE}
    assert annotations_of(await lab.api.read(bare)) == {}


async def test_a_lost_node_label_is_put_back_and_nothing_else_changes(lab):
    await lab.api.create(gpu_node("a"))
    await lab.start()
    pod = gpu_pod(lab.namespace, "p", labels={"team": "a"})
    # A name that comes twice is allowed, and a strategic merge of this list would lose one.
    pod["spec"]["containers"][0]["env"] = [{"name": "TWICE", "value": value} for value in "12"]
    pod = await lab.api.create(pod)
    await lab.bound(pod)

    await lab.api.patch(pod, {"metadata": {"labels": {NODE_LABEL: None}}})

    async def labelled():
        now = await lab.api.read(pod)
        return NODE_LABEL in now["metadata"]["labels"] and now

    restored = await eventually(labelled, "the label to be put back")
    assert restored["metadata"]["labels"] == {"team": "a", NODE_LABEL: "a"}
    assert restored["spec"] == pod["spec"] | {"nodeName": "a"}


async def test_without_an_election_it_labels_its_own_pod_as_the_leader(lab):
    labels = {"app.kubernetes.io/component": "hami-scheduler"}
    own = await lab.api.create(gpu_pod(lab.namespace, "me", cards=0, labels=labels))
    await lab.install()

    await lab.start_extender(env={"POD_NAMESPACE": lab.namespace, "POD_NAME": "me"})

    async def role():
        return (await lab.api.read(own))["metadata"]["labels"].get("hami.io/scheduler-role")

    assert await eventually(role, "the role label") == "leader"
