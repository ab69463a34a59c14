"""The examples in docs/commands.md are what the commands print."""

import re
import shutil
from pathlib import Path

import pytest

from scripts.lab.programs import CHECKOUT

PAGE = (CHECKOUT / "docs/commands.md").read_text("utf-8")
EXAMPLES = dict(re.findall(r"```console\n\$ hami-extender (.*?)\n(.*?)```", PAGE, re.DOTALL))


def test_every_example_is_found():
    assert len(EXAMPLES) == PAGE.count("```console") > 0


@pytest.mark.parametrize("line", EXAMPLES)
def test_example(cli, line):
    shutil.copy(Path(__file__).parent / "data/workload.yaml", "web.yaml")
    cli("demo --save demo.json")
    assert cli(line).stdout.startswith(EXAMPLES[line])
