"""Fixtures for tests that need real programs."""

import os

import pytest

from scripts.lab import programs
from scripts.lab.control_plane import run_control_plane
from scripts.lab.lab import open_lab
from tests.kube.stub import stub_api

MISSING = "missing program: "


@pytest.fixture(scope="session")
def program():
    """Finds a program by name. Without it the test is skipped, or under CI=true it fails."""

    def find(name):
        try:
            return programs.program(name)
        except programs.ProgramMissing as error:
            reason = f"{MISSING}{error}"
        if os.environ.get("CI") == "true":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)

    return find


@pytest.fixture(scope="session")
def control_plane(program, tmp_path_factory):
    """One etcd and kube-apiserver for all the tests of a worker."""
    for name in ("etcd", "kube-apiserver", "kube-scheduler", "kubectl"):
        program(name)
    with run_control_plane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture
async def lab(control_plane, tmp_path):
    """An empty cluster. Whatever the test starts in it ends with the test."""
    async with open_lab(control_plane, tmp_path) as lab:
        yield lab


@pytest.fixture
async def stub(tmp_path):
    async with stub_api(tmp_path) as stub:
        yield stub


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (lab := getattr(item, "funcargs", {}).get("lab")):
        report.sections += [(f"end of {process.log}", process.output()[-4000:]) for process in lab.processes]
    return report


def pytest_terminal_summary(terminalreporter):
    reasons = [str(report.longrepr[2]) for report in terminalreporter.stats.get("skipped", [])]
    if missing := [reason.partition(MISSING)[2] for reason in reasons if MISSING in reason]:
        terminalreporter.section(
            f"{len(missing)} TESTS WERE SKIPPED FOR WANT OF A PROGRAM", "!", red=True, bold=True
        )
        for reason in sorted(set(missing)):
            terminalreporter.line(reason, red=True)
