"""`hami-extender configure`."""

import pytest
import yaml
from click.testing import CliRunner

from hami_extender.cli.main import main
from scripts.lab.shipped import MANIFESTS

TEMPLATE = MANIFESTS / "base/kube-scheduler.yaml"


def configure(*args, template=TEMPLATE):
    return CliRunner().invoke(main, ["configure", str(template), *args])


def extenders(ran):
    return yaml.safe_load(ran.stdout)["extenders"]


def test_the_resources_follow_the_device_config(tmp_path):
    (devices := tmp_path / "devices.yaml").write_text("hygon: {resourceCountName: example.com/dcu}")
    (extender,) = extenders(configure(f"--device-config-file={devices}"))
    names = {resource["name"] for resource in extender["managedResources"]}
    assert names & {"example.com/dcu", "hygon.com/dcunum", "nvidia.com/gpu"} == {"example.com/dcu"}


def test_a_vendor_that_is_off_is_left_to_kube_scheduler():
    assert "huawei.com" not in configure().stdout
    assert "huawei.com/Ascend910B3-memory" in configure("--enable-ascend").stdout


def test_the_preempt_verb_comes_only_with_preemption():
    assert "preemptVerb" not in extenders(configure())[0]
    assert extenders(configure("--preemption"))[0]["preemptVerb"] == "preempt"


def test_other_extenders_are_left_alone(tmp_path):
    template = tmp_path / "template.yaml"
    template.write_text(
        "{kind: KubeSchedulerConfiguration, extenders: [{filterVerb: other}, {bindVerb: bind}]}"
    )
    other, ours = extenders(configure(template=template))
    assert other == {"filterVerb": "other"}
    assert {"name": "nvidia.com/gpumem", "ignoredByScheduler": True} in ours["managedResources"]


BAD_TEMPLATES = {
    "cut off": ("extenders: [", "not YAML"),
    "another kind": ("kind: Pod", "expected a KubeSchedulerConfiguration"),
    "nothing binds": ("{kind: KubeSchedulerConfiguration, extenders: [1, {}]}", "has a bindVerb"),
}


@pytest.mark.parametrize(("text", "message"), BAD_TEMPLATES.values(), ids=BAD_TEMPLATES)
def test_a_bad_template_is_named_and_nothing_is_overwritten(tmp_path, text, message):
    (template := tmp_path / "template.yaml").write_text(text)
    (file := tmp_path / "in-use.yaml").write_text("kept")
    ran = configure(f"--file={file}", template=template)
    assert (ran.exit_code, file.read_text()) == (2, "kept")
    assert message in ran.stderr
