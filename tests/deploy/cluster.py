"""A real etcd and kube-apiserver on loopback. There is no kubelet, so no pod starts."""

import secrets
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import yaml

from deploy.chart import HERE, Failed, run, tool
from support.background import eventually
from wenliu.local.processes import LOOPBACK, free_port


class Cluster:
    def __init__(self, folder):
        # Nothing is inherited, so no developer's own cluster can be reached by mistake.
        self._env = {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}

    def kubectl(self, *arguments, manifests=None):
        stdin = manifests and yaml.safe_dump_all(manifests)
        files = ["--filename=-"] if manifests else []
        return run("kubectl", *arguments, *files, stdin=stdin, env=self._env)

    def helm(self, *arguments):
        return run("helm", *arguments, env=self._env)

    def validate(self, manifests):
        strict = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
        return self.kubectl("apply", *strict, manifests=manifests)

    def restricted_namespace(self, name):
        modes = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        self.kubectl("create", "namespace", name)
        self.kubectl("label", "namespace", name, *modes)
        self.kubectl("create", "serviceaccount", "default", f"--namespace={name}")
        return f"--namespace={name}"

    def is_ready(self):
        with suppress(Failed):
            return self.kubectl("get", "--raw=/readyz")


@contextmanager
def local_cluster(folder):
    token, key, port = secrets.token_hex(), folder / "accounts.key", free_port()
    store, peer = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    run("openssl", "genrsa", "-out", key, 2048)
    servers = {
        "etcd": {
            "data-dir": folder / "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peer,
        },
        "kube-apiserver": {
            "etcd-servers": store,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.0.0.0/24",
            "endpoint-reconciler-type": "none",
        },
    }
    cluster = Cluster(folder)
    with ExitStack() as running:
        for name, flags in servers.items():
            command = [tool(name), *(f"--{flag}={value}" for flag, value in flags.items())]
            log = running.enter_context((folder / f"{name}.log").open("wb"))
            process = running.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            running.callback(process.kill)
        eventually((folder / "apiserver.crt").exists)
        server = f"--server=https://{LOOPBACK}:{port}"
        authority = f"--certificate-authority={folder / 'apiserver.crt'}"
        cluster.kubectl("config", "set-cluster", "local", server, authority)
        cluster.kubectl("config", "set-credentials", "admin", f"--token={token}")
        cluster.kubectl("config", "set-context", "local", "--cluster=local", "--user=admin")
        cluster.kubectl("config", "use-context", "local")
        eventually(cluster.is_ready)
        cluster.kubectl("create", manifests=list(_operator_definitions()))
        cluster.kubectl("wait", "--for=condition=Established", "customresourcedefinition", "--all")
        yield cluster


def _operator_definitions():
    for api, kinds in yaml.safe_load((HERE / "operator-fields.yaml").read_text("utf-8")).items():
        group, version = api.split("/")
        for kind, spec in kinds.items():
            plural, schema = f"{kind.lower()}s", {"openAPIV3Schema": _schema({"spec": spec})}
            yield {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{plural}.{group}"},
                "spec": {
                    "group": group,
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": plural},
                    "versions": [
                        {"name": version, "served": True, "storage": True, "schema": schema}
                    ],
                },
            }


def _schema(shape):
    match shape:
        case dict():
            return {"type": "object", "properties": {k: _schema(v) for k, v in shape.items()}}
        case [item]:
            return {"type": "array", "items": _schema(item)}
        case "labels":
            return {"type": "object", "additionalProperties": {"type": "string"}}
        case "string" | "integer":
            return {"type": shape}
    return {"type": "string", "enum": shape.split(" | ")}
