import re
import shutil
import subprocess
from pathlib import Path

import yaml

from scripts.lab.programs import CHECKOUT
from tests.manifests.overlays import alert_rules, alerts

UNIT_TESTS = Path(__file__).with_name("alerts.test.yaml")


def test_promtool_passes_the_unit_tests(program, tmp_path):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(alert_rules()))
    argv = [program("promtool"), "test", "rules", shutil.copy(UNIT_TESTS, tmp_path)]
    ran = subprocess.run(argv, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_a_unit_test_fires_each_alert():
    checks = [
        check for test in yaml.safe_load(UNIT_TESTS.read_text())["tests"] for check in test["alert_rule_test"]
    ]
    assert {check["alertname"] for check in checks if "exp_alerts" in check} == set(alerts())


def test_the_runbook_has_an_entry_for_each_alert():
    runbook = (CHECKOUT / "docs/operating.md").read_text()
    assert re.findall(r"^### (HamiExtender\w+)$", runbook, re.MULTILINE) == list(alerts())
