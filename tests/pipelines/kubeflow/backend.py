"""Reads a compiled package as KFP's backend does, to get each task's command and pod."""

import dataclasses
import graphlib
import json
from pathlib import Path

import yaml


@dataclasses.dataclass
class Task:
    name: str
    spec: dict
    component: dict
    container: dict
    platform: dict
    defaults: dict

    def argv(self, *, run_id, outputs, **parameters):
        """The container's command with its placeholders filled. Outputs go to `outputs`."""
        given = self.defaults | parameters
        values = {}
        for name, source in self.spec["inputs"]["parameters"].items():
            if "componentInputParameter" in source:
                value = given[source["componentInputParameter"]]
            else:
                value = {"{{$.pipeline_job_uuid}}": run_id}[source["runtimeValue"]["constant"]]
            text = value if isinstance(value, str) else f"{value:g}"  # 2.0 arrives as "2"
            values[f"{{{{$.inputs.parameters['{name}']}}}}"] = text
        artifacts = {}
        for name in self.component.get("outputDefinitions", {}).get("artifacts", {}):
            values[f"{{{{$.outputs.artifacts['{name}'].path}}}}"] = str(Path(outputs, name))
            artifacts[name] = {"artifacts": [{"uri": f"minio://bucket/{run_id}/{name}"}]}
        written = {"artifacts": artifacts, "outputFile": str(Path(outputs, "output.json"))}
        values["{{$}}"] = json.dumps({"outputs": written})

        argv = self.container["command"] + self.container["args"]
        for placeholder, value in values.items():
            argv = [argument.replace(placeholder, value) for argument in argv]
        assert not [argument for argument in argv if "{{$" in argument]
        return argv

    def secret_variables(self):
        """{variable: (secret, key)}"""
        return {
            entry["envVar"]: (secret["secretName"], entry["secretKey"])
            for secret in self.platform["secretAsEnv"]
            for entry in secret["keyToEnv"]
        }

    def pod(self, name):
        given = self.container.get("resources", {})
        requests = {"cpu": given.get("resourceCpuRequest")}
        requests["memory"] = given.get("resourceMemoryRequest")
        limits = {"memory": given.get("resourceMemoryLimit")}
        if accelerator := given.get("accelerator"):
            limits[accelerator["resourceType"]] = accelerator["resourceCount"]
        mounts = self.platform.get("pvcMount", [])
        container = {
            "name": "main",
            "image": self.container["image"],
            "command": self.argv(run_id="1", outputs="/tmp/outputs"),
            "resources": {
                "requests": {key: value for key, value in requests.items() if value},
                "limits": {key: value for key, value in limits.items() if value},
            },
            "env": [
                {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}
                for variable, (secret, key) in self.secret_variables().items()
            ],
            "volumeMounts": [{"name": m["constant"], "mountPath": m["mountPath"]} for m in mounts],
        }
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, **self.platform.get("podMetadata", {})},
            "spec": {
                "restartPolicy": "Never",
                "containers": [container],
                "nodeSelector": self.platform.get("nodeSelector", {}).get("labels", {}),
                "tolerations": self.platform.get("tolerations", []),
                "imagePullSecrets": [
                    {"name": s["secretName"]} for s in self.platform.get("imagePullSecret", [])
                ],
                "volumes": [
                    {"name": m["constant"], "persistentVolumeClaim": {"claimName": m["constant"]}}
                    for m in mounts
                ],
            },
        }


def tasks_of(package):
    """The package's tasks by display name, each after those it depends on."""
    spec, platform = yaml.safe_load_all(package)
    dag = spec["root"]["dag"]["tasks"]
    inputs = spec["root"].get("inputDefinitions", {}).get("parameters", {})
    defaults = {name: v["defaultValue"] for name, v in inputs.items() if "defaultValue" in v}
    order = graphlib.TopologicalSorter({k: v.get("dependentTasks", []) for k, v in dag.items()})
    tasks = {}
    for key in order.static_order():
        component = spec["components"][dag[key]["componentRef"]["name"]]
        label = component["executorLabel"]
        name = dag[key]["taskInfo"]["name"]
        tasks[name] = Task(
            name=name,
            spec=dag[key],
            component=component,
            container=spec["deploymentSpec"]["executors"][label]["container"],
            platform=platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"][label],
            defaults=defaults,
        )
    return tasks
