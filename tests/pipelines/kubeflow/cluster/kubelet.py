"""Runs a Job's pods as local processes, and reports on them to the API server like a kubelet."""

import contextlib
import datetime
import os
import re
import subprocess
import sys
import threading

from tests.pipelines.kubeflow.cluster.servers import free_port

PODS = "/api/v1/namespaces/default/pods"


class Kubelet:
    """`seen` has every pod that was scheduled. With a `command`, pods run that for their own."""

    def __init__(self, api, folder, command=None):
        self.api, self.folder, self.command = api, folder, command
        self.seen, self.processes, self.ports = {}, {}, {}

    @contextlib.contextmanager
    def running(self):
        stop = threading.Event()

        def watch():
            while not stop.wait(0.2):
                for pod in self.api.get(f"{PODS}?labelSelector=job-name").json()["items"]:
                    if pod["spec"].get("nodeName"):
                        self.tend(pod["metadata"]["name"], pod)

        thread = threading.Thread(target=watch)
        thread.start()
        try:
            yield self
        finally:
            stop.set()
            thread.join()
            for process in self.processes.values():
                process.kill()
                process.wait()

    def tend(self, name, pod):
        if pod["status"]["phase"] == "Pending":
            self.seen[name], self.processes[name] = pod, self.start(name, pod)
            self.report(name, {"phase": "Running"})
        elif pod["status"]["phase"] == "Running":
            if "deletionTimestamp" in pod["metadata"]:
                self.processes[name].terminate()
            if (code := self.processes[name].poll()) is not None:
                now = datetime.datetime.now(datetime.timezone.utc).isoformat()
                end = {"exitCode": code % 256, "message": self.log(name)[-2000:], "finishedAt": now}
                container = {"name": "worker", "state": {"terminated": end}}
                phase = "Failed" if code else "Succeeded"
                self.report(name, {"phase": phase, "containerStatuses": [container]})

    def start(self, name, pod):
        [container] = pod["spec"]["containers"]
        env = {"PATH": os.path.dirname(sys.executable), "HOME": str(self.folder)}
        for entry in container["env"]:
            if "valueFrom" in entry:
                key = entry["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
                entry = entry | {"value": pod["metadata"]["annotations"][key]}
            env[entry["name"]] = re.sub(r"\$\((\w+)\)", lambda m: env[m[1]], entry["value"])
        # The cluster's DNS would resolve each pod's name. Here each has a port on loopback.
        host = rf'"([-\w]+)\.{pod["spec"]["subdomain"]}:\d+"'
        env["TF_CONFIG"] = re.sub(
            host, lambda m: f'"127.0.0.1:{self.port(m[1])}"', env["TF_CONFIG"]
        )
        assert pod["spec"]["hostname"] in self.ports
        command = self.command or container["command"] + container["args"]
        with (self.folder / f"{name}.log").open("w") as log:
            return subprocess.Popen(command, cwd=self.folder, env=env, stdout=log, stderr=log)

    def port(self, host):
        return self.ports.setdefault(host, free_port())

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def report(self, name, status):
        answer = self.api.session.patch(
            f"{self.api.url}{PODS}/{name}/status",
            json={"status": status},
            headers={"Content-Type": "application/merge-patch+json"},
            timeout=60,
        )
        assert answer.status_code in (200, 404), answer.text
