import pytest

from tests.conformance.compare import differences

BOUND = {"node": "a", "annotations": {"rows": '{"a": 1, "b": 2}'}, "locks": []}
FAILED = {"failed": {"a": "1/2 CardNotHealth, 1/2 CardInsufficientCore"}}

CASES = {
    "the same node": ({"node": "a"}, BOUND, True),
    "another node": ({"node": "b"}, BOUND, False),
    "a lock that was not taken": ({"locks": ["hami.io/mutex.lock"]}, BOUND, False),
    "the same JSON": ({"annotations": {"rows": '{"b":2,"a":1}'}}, BOUND, True),
    "other JSON": ({"annotations": {"rows": '{"a":1}'}}, BOUND, False),
    "an annotation that should be absent": ({"annotations": {"rows": None}}, BOUND, False),
    "part of a message": ({"failed": {"a": "1/2 CardInsufficientCore"}}, FAILED, True),
    "another reason": ({"failed": {"a": "1/2 CardCordoned"}}, FAILED, False),
    "bound instead of failed": (FAILED, BOUND, False),
    "bound instead of refused": ({"refused": ""}, BOUND, False),
    "refused at admission": ({"refused": "quota"}, {"denied": "over quota"}, True),
    "a denial in other words": ({"denied": "no"}, {"denied": "never"}, True),
}


@pytest.mark.parametrize(("want", "got", "agrees"), CASES.values(), ids=CASES)
def test_differences(want, got, agrees):
    assert (differences(want, got) == []) == agrees
