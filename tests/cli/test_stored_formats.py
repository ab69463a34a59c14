"""Users keep their files, so every release must open these. Add to data/, and change nothing in it."""

import json
from pathlib import Path

DATA = Path(__file__).parent / "data"
REPLAY = ["replay", "--snapshot", DATA / "snapshot-v1.json", "-f", DATA / "workload.yaml"]


def holds(document, stored):
    """Whether it has all that the stored one has. Later releases may add fields."""
    if isinstance(stored, dict):
        return all(key in document and holds(document[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(document) == len(stored) and all(map(holds, document, stored))
    return document == stored


def test_a_version_1_snapshot_replays_as_it_did(cli):
    stored = json.loads((DATA / "replay-v1.json").read_text())
    del stored["notChecked"]
    assert holds(json.loads(cli([*map(str, REPLAY), "-o", "json"]).stdout), stored)


def test_a_version_1_result_can_be_compared_against(cli):
    against = [*map(str, REPLAY), "--against", str(DATA / "replay-v1.json")]
    assert cli(against).exit_code == 0
    assert cli([*against, "--gpu-scheduler-policy=spread"]).exit_code == 1
