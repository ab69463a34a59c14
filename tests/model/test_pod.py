import pytest

from hami_extender.model.errors import BadRequest, Malformed
from hami_extender.model.pod import Container, Role, Scope, read_pod
from tests.builders import GPU, MEMORY, a_pod, app, in_phase, init, sidecar


def read(raw):
    return read_pod(raw, {"kept"})


def test_containers_come_in_row_order_each_with_its_role():
    pod = read(a_pod(app(), sidecar(), init(), app(restartPolicy="Always")))
    assert [(each.name, each.role) for each in pod.containers] == [
        ("c1", Role.SIDECAR),
        ("c2", Role.INIT),
        ("c0", Role.APP),
        ("c3", Role.APP),
    ]


RESOURCES = {
    "a limit wins over its request": ({"limits": {GPU: "2"}, "requests": {GPU: "1"}}, {GPU: "2"}),
    "a request stands in for its limit": (
        {"limits": {GPU: "1"}, "requests": {MEMORY: "5"}},
        {GPU: "1", MEMORY: "5"},
    ),
    "a null limit is absent": ({"limits": {GPU: None}, "requests": {GPU: "1"}}, {GPU: "1"}),
    "an unquoted 0 is kept": ({"limits": {GPU: 0}}, {GPU: "0"}),
    "cpu and memory are not kept": ({"limits": {"cpu": "1", "memory": "1Gi"}}, {}),
    "null resources": (None, {}),
}


@pytest.mark.parametrize(("resources", "want"), RESOURCES.values(), ids=RESOURCES)
def test_resources(resources, want):
    assert read(a_pod(app(resources=resources))).containers[0].resources == want


@pytest.mark.parametrize(
    ("text", "why"), [("-1", "whole number"), ("500m", "whole number"), ("lots", "not a quantity")]
)
def test_a_bad_amount_names_the_container_the_resource_and_the_text(text, why):
    with pytest.raises(BadRequest, match=f"container 'main': {GPU} '{text}' .*{why}"):
        Container("main", Role.APP, {GPU: text}).amount(GPU)


def test_only_wanted_annotations_are_kept():
    assert read(a_pod(app(), annotations={"kept": "yes", "other": 7})).annotations == {"kept": "yes"}


DONE, FAILED, RUNNING = {"terminated": {"exitCode": 0}}, {"terminated": {"exitCode": 1}}, {"running": {}}
INIT_DONE = {
    "no statuses yet": ([init()], {}, False),
    "all exited 0": ([init(), init()], {"c0": DONE, "c1": DONE}, True),
    "one still runs": ([init(), init()], {"c0": DONE, "c1": RUNNING}, False),
    "one has no status": ([init(), init()], {"c0": DONE}, False),
    "one failed, and will run again": ([init()], {"c0": FAILED}, False),
    "a running sidecar holds nothing up": ([sidecar(), init()], {"c0": RUNNING, "c1": DONE}, True),
    "an exited sidecar is no init container": ([sidecar(), init()], {"c0": DONE, "c1": RUNNING}, False),
}


@pytest.mark.parametrize(("containers", "states", "want"), INIT_DONE.values(), ids=INIT_DONE)
def test_init_done(containers, states, want):
    statuses = [{"name": name, "state": state} for name, state in states.items()]
    assert read(a_pod(*containers, app()) | {"status": {"initContainerStatuses": statuses}}).init_done is want


def test_only_succeeded_and_failed_pods_are_finished():
    phases = ("Pending", "Running", "Unknown", "Succeeded", "Failed")
    assert [each for each in phases if read(in_phase(a_pod(app()), each)).finished] == ["Succeeded", "Failed"]


def near(term):
    return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def rather_not_near(term):
    return {
        "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"podAffinityTerm": term}]}
    }


CROSSING = Scope(cross_namespace_affinity=True)
SCOPES = {
    "cards alone leave a pod best-effort": (a_pod({GPU: 1}), Scope()),
    "so does 0 cpu": (a_pod({"cpu": 0}), Scope()),
    "an init container's cpu counts": (a_pod(init(requests={"cpu": "1m"}), app()), Scope(best_effort=False)),
    "so does the pod's own memory": (
        a_pod(resources={"limits": {"memory": "1Gi"}}),
        Scope(best_effort=False),
    ),
    "a deadline, even of 0": (a_pod(activeDeadlineSeconds=0), Scope(terminating=True)),
    "a priority class": (a_pod(priorityClassName="high"), Scope(priority_class="high")),
    "affinity within the namespace": (a_pod(affinity=near({"namespaces": []})), Scope()),
    "affinity to named namespaces": (a_pod(affinity=near({"namespaces": ["other"]})), CROSSING),
    "an empty selector is every namespace": (
        a_pod(affinity=rather_not_near({"namespaceSelector": {}})),
        CROSSING,
    ),
}


@pytest.mark.parametrize(("pod", "want"), SCOPES.values(), ids=SCOPES)
def test_scope(pod, want):
    assert read(pod).scope == want


MALFORMED = {
    "spec is missing": {"metadata": {}},
    "metadata must be an object": {"metadata": [], "spec": {}},
    "containers must be a list of objects": {"spec": {"containers": ["main"]}},
    "limits must be an object": a_pod(app(resources={"limits": "1"})),
    "priority must be a whole number": a_pod(priority=True),
    "kept must be text": a_pod(annotations={"kept": 1}),
}


@pytest.mark.parametrize(("message", "raw"), MALFORMED.items(), ids=MALFORMED)
def test_a_malformed_pod_names_the_field(message, raw):
    with pytest.raises(Malformed, match=message):
        read(raw)
