import pytest

from hami_extender.kube.paths import is_label_value, path
from hami_extender.model.errors import Malformed

PATHS = {
    "/api/v1/pods": ("pods", {}),
    "/api/v1/nodes/ip-10.a.internal": ("nodes", {"name": "ip-10.a.internal"}),
    "/api/v1/namespaces/0/pods": ("pods", {"namespace": "0"}),
    f"/api/v1/namespaces/a/pods/{'p' * 253}": ("pods", {"namespace": "a", "name": "p" * 253}),
    "/apis/policy/v1/namespaces/a/budgets/b": (
        "budgets",
        {"namespace": "a", "name": "b", "group": "policy/v1"},
    ),
}


@pytest.mark.parametrize("want", PATHS, ids=lambda want: want[:40])
def test_a_path(want):
    resource, parts = PATHS[want]
    assert path(resource, **parts) == want


NOT_NAMES = [
    "",
    ".",
    "..",
    "a/b",
    "a%2fb",
    "a?watch=1",
    "a#b",
    "a b",
    "a\n",
    "a,b=c",
    "A",
    "a_b",
    "-a",
    "a..b",
]
NOT_NAMES += ["é", "\N{FULLWIDTH DIGIT ONE}", "a" * 254]


@pytest.mark.parametrize("part", ["namespace", "name"])
@pytest.mark.parametrize("text", NOT_NAMES, ids=lambda text: text[:12])
def test_only_a_name_enters_a_path(part, text):
    with pytest.raises(Malformed, match="is not a Kubernetes name"):
        path("pods", **{part: text})


@pytest.mark.parametrize(
    ("text", "want"),
    [("a", True), ("A_b.c-1", True), ("a" * 63, True), ("a" * 64, False), ("a-", False), ("aéa", False)],
)
def test_label_values(text, want):
    assert is_label_value(text) is want
