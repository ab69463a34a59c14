"""The files that switch a release of HAMi's chart."""

import subprocess

import yaml

from scripts.lab.shipped import MANIFESTS

RELEASE = """\
---
kind: ConfigMap
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    profiles:
    - schedulerName: hami-scheduler
---
kind: Service
"""


def post_render(text):
    return subprocess.run([MANIFESTS / "helm/post-render"], input=text, capture_output=True, text=True)


def test_the_post_renderer_sets_the_percentage_and_nothing_else():
    ran = post_render(RELEASE)
    config_map, _ = yaml.safe_load_all(ran.stdout)
    assert yaml.safe_load(config_map["data"]["config.yaml"])["percentageOfNodesToScore"] == 100
    assert (ran.returncode, ran.stdout.replace("    percentageOfNodesToScore: 100\n", "")) == (0, RELEASE)


def test_the_post_renderer_fails_when_it_has_nothing_to_patch():
    ran = post_render("kind: Service\n")
    assert ran.returncode == 1
    assert "no KubeSchedulerConfiguration" in ran.stderr
