"""Does a kubelet's part for rendered pods, so that their own commands and settings are what runs.

A pod gets a loopback address in place of 0.0.0.0, a hosts file in place of cluster DNS, a
read-only root, and only its own volumes and environment.
"""

import json
import os
import random
import re
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from deploy.chart import pod_of, selects
from support.background import eventually


class Node:
    def __init__(self, folder, images):
        self.folder, self.images = folder, dict(images)
        self.secrets, self.claims, self.manifests, self.pods = {}, {}, [], []
        self.hosts = folder / "hosts"
        self.hosts.touch()
        self._network = f"127.{random.randint(1, 250)}.{random.randint(1, 250)}"

    def start(self, manifest):
        name = f"{manifest['metadata']['name']}-{len(self.pods)}"
        pod = Pod(self, pod_of(manifest), name, f"{self._network}.{len(self.pods) + 1}")
        self.pods.append(pod)
        pod.start()
        return pod

    def complete(self, manifest):
        pod = self.start(manifest)
        assert pod.process.wait(120) == 0, pod.log()
        return pod.log()

    def roll_out(self, manifests):
        """One pod for each Deployment. The old ones go when the new are ready, which it returns."""
        self.manifests = manifests
        deployments = [each for each in manifests if each["kind"] == "Deployment"]
        running = [pod for pod in self.pods if pod.serving]
        kept = [pod.template for pod in running]
        new = [self.start(each) for each in deployments if pod_of(each) not in kept]
        for pod in new:
            eventually(lambda pod=pod: pod.passes("startupProbe"))
        for pod in sorted(new, key=lambda pod: pod.container["name"] != "triton"):
            self._publish()
            eventually(lambda pod=pod: pod.passes("readinessProbe"))
            pod.serving = True
        self._publish()
        for pod in running:
            if pod.template not in map(pod_of, deployments):
                pod.stop()
        self._publish()
        return {pod.container["name"]: pod for pod in new}

    def close(self):
        for pod in self.pods:
            if pod.process:
                pod.process.kill()
                pod.process.wait()
            print(pod.name, pod.log()[-3000:])  # shown when the test fails

    def _publish(self):
        lines = [
            f"{pod.address} {service['metadata']['name']}\n"
            for service in self.manifests
            if service["kind"] == "Service"
            for pod in self.pods
            if pod.serving and selects(service["spec"]["selector"], pod.template)
        ]
        self.hosts.write_text("".join(lines))


class Pod:
    def __init__(self, node, template, name, address):
        self.template, self.name, self.address = template, name, address
        self._node, self._spec, self._folder = node, template["spec"], node.folder / name
        (self.container,) = self._spec["containers"]
        self.process, self.serving = None, False
        self._folder.mkdir()

    def start(self):
        for container in self._spec.get("initContainers", []):
            self._launch(container)
            assert self.process.wait() == 0, self.log()
        self._launch(self.container)

    def stop(self):
        self.serving = False
        os.kill(self._pid, signal.SIGTERM)
        assert self.process.wait(self._spec["terminationGracePeriodSeconds"]) == 0, self.log()

    def passes(self, probe):
        request = self.container[probe]["httpGet"]
        return self.get(request["port"], request["path"])[0] == 200

    def get(self, port, path):
        assert self.process.poll() is None, self.log()
        (number,) = [p["containerPort"] for p in self.container["ports"] if p["name"] == port]
        try:
            with urlopen(f"http://{self.address}:{number}{path}", timeout=10) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def peak_memory(self):
        """The sum of each process's most, in bytes."""
        pids = [self._pid]
        for children in Path(f"/proc/{self._pid}/task").glob("*/children"):
            with suppress(OSError):
                pids += children.read_text().split()
        statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
        return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) << 10

    def log(self):
        return (self._folder / "log").read_text("utf-8", "replace")

    def _launch(self, container):
        image = self._node.images[container["image"]]
        command = container.get("command", image.entrypoint) + container.get("args", image.cmd)
        env = image.env | {each["name"]: each["value"] for each in container.get("env", [])}
        user = "{runAsUser}:{runAsGroup}".format(**self._spec["securityContext"])
        options = ["--ro-bind", self._node.hosts, "/etc/hosts"]
        for mount in container["volumeMounts"]:
            options += [*self._mount(mount), mount["mountPath"]]
        options += ["--remount-ro", "/dev", "--remount-ro", "/"]

        info, info_out = os.pipe()
        with ExitStack() as files:
            files.callback(os.close, info_out)
            log = files.enter_context((self._folder / "log").open("ab"))
            self.process = subprocess.Popen(
                image.sandbox(user, *options, "--info-fd", str(info_out))
                + [word.replace("0.0.0.0", self.address) for word in command],
                env={name: value.replace("0.0.0.0", self.address) for name, value in env.items()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[info_out],
            )
        with os.fdopen(info) as report:
            self._pid = json.load(report)["child-pid"]

    def _mount(self, mount):
        (volume,) = [each for each in self._spec["volumes"] if each["name"] == mount["name"]]
        folder, files = self._folder / volume["name"], {}
        match volume:
            case {"emptyDir": {"medium": "Memory", "sizeLimit": size}}:
                return ["--size", str(in_bytes(size)), "--tmpfs"]
            case {"persistentVolumeClaim": {"claimName": name}}:
                folder = self._node.claims[name]
            case {"configMap": {"name": name}}:
                (data,) = [
                    each["data"]
                    for each in self._node.manifests
                    if (each["kind"], each["metadata"]["name"]) == ("ConfigMap", name)
                ]
                files = {key: text.encode() for key, text in data.items()}
            case {"projected": {"sources": sources}}:
                files = {
                    item["path"]: self._node.secrets[source["secret"]["name"]][item["key"]]
                    for source in sources
                    for item in source["secret"]["items"]
                }
        folder.mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return ["--ro-bind" if mount.get("readOnly") else "--bind", folder]


def in_bytes(quantity):
    return int(quantity[:-2]) << {"Mi": 20, "Gi": 30}[quantity[-2:]]
