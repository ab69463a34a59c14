"""A real etcd and kube-apiserver on loopback."""

import contextlib
import secrets
import ssl
from collections.abc import Iterator
from pathlib import Path

import trustme
import yaml

from scripts.lab.process import Process, free_port
from scripts.lab.programs import program


class ControlPlane:
    """Also the certificate authority of every server in the lab. `cert` and `key` are good for 127.0.0.1."""

    apiserver: Process

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.admin_token = secrets.token_hex()
        self.authority = trustme.CA()
        self.ca, self.cert, self.key = folder / "ca.crt", folder / "tls.crt", folder / "tls.key"
        self.authority.cert_pem.write_to_path(self.ca)
        self.issue_certificate(self.cert, self.key)
        self.tls = ssl.create_default_context(cafile=self.ca)
        self.kubeconfig = self.write_kubeconfig(folder / "kubeconfig", self.admin_token)

    def issue_certificate(self, cert: Path, key: Path) -> None:
        leaf = self.authority.issue_cert("127.0.0.1")
        leaf.cert_chain_pems[0].write_to_path(cert)
        leaf.private_key_pem.write_to_path(key)

    def write_kubeconfig(self, path: Path, token: str, server: str | None = None) -> Path:
        cluster = {"server": server or self.url, "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        path.write_text(yaml.safe_dump(config))
        return path

    def wait_until_ready(self) -> None:
        self.apiserver.wait_until_serving(f"{self.url}/readyz", self.tls)

    def restart_apiserver(self) -> None:
        self.apiserver.kill()
        self.apiserver.start()
        self.wait_until_ready()


@contextlib.contextmanager
def run_control_plane(folder: Path) -> Iterator[ControlPlane]:
    """Keeps its data, keys and logs in `folder`."""
    plane = ControlPlane(folder)
    etcd_url = f"http://127.0.0.1:{free_port()}"
    with contextlib.ExitStack() as running:
        running.callback(_start_etcd(folder, etcd_url).kill)
        plane.apiserver = _start_apiserver(plane, etcd_url)
        running.callback(plane.apiserver.kill)
        plane.wait_until_ready()
        yield plane


def _start_etcd(folder: Path, url: str) -> Process:
    peer = f"http://127.0.0.1:{free_port()}"
    flags = [
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        "--unsafe-no-fsync",
    ]
    return Process([program("etcd"), *flags], folder / "etcd.log")


def _start_apiserver(plane: ControlPlane, etcd_url: str) -> Process:
    tokens = plane.folder / "tokens.csv"
    tokens.write_text(f"{plane.admin_token},admin,1,system:masters\n")
    flags = [
        f"--etcd-servers={etcd_url}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={plane.port}",
        f"--tls-cert-file={plane.cert}",
        f"--tls-private-key-file={plane.key}",
        f"--token-auth-file={tokens}",
        "--authorization-mode=RBAC",
        f"--service-account-key-file={plane.key}",
        f"--service-account-signing-key-file={plane.key}",
        "--service-account-issuer=https://127.0.0.1",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--endpoint-reconciler-type=none",
        "--allow-privileged",
        # These wait for controllers and kubelets, and the lab has neither.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,RuntimeClass",
    ]
    return Process([program("kube-apiserver"), *flags], plane.folder / "kube-apiserver.log")
