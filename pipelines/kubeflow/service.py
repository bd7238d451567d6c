"""One pipeline's place on a KFP server: its experiment and its uploaded versions."""

import contextlib
import dataclasses
import hashlib
import io
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import kfp

from adanet_tfx.pipelines.kubeflow.names import kfp_name

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Version:
    pipeline_id: str
    version_id: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Service:
    client: kfp.Client
    host: str
    name: str
    experiment: str
    namespace: str | None = None
    service_account: str | None = None

    def upload(self, package: str) -> Version:
        """Uploads `package` as a version named after its content, unless the server has it."""
        client, name = self.client, kfp_name(self.name)
        version_name = f"{name}-{hashlib.sha256(package.encode()).hexdigest()[:12]}"
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{name}.yaml")
            path.write_text(package)
            pipeline = next(
                named(name, client.list_pipelines, "pipelines", namespace=self.namespace), None
            ) or quietly(client.upload_pipeline, str(path), name, namespace=self.namespace)
            parent = {"pipeline_id": pipeline.pipeline_id}
            version = next(
                named(version_name, client.list_pipeline_versions, "pipeline_versions", **parent),
                None,
            ) or quietly(client.upload_pipeline_version, str(path), version_name, **parent)
        return Version(pipeline.pipeline_id, version.pipeline_version_id)

    def launch_options(self, version: Version) -> dict[str, Any]:
        """What a run and a schedule both need. Creates the experiment on first use."""
        experiment = quietly(
            self.client.create_experiment, self.experiment, namespace=self.namespace
        )
        return {
            "experiment_id": experiment.experiment_id,
            "pipeline_id": version.pipeline_id,
            "version_id": version.version_id,
            "service_account": self.service_account,
        }

    def run_url(self, run_id: str) -> str:
        return f"{self.host.rstrip('/')}/#/runs/details/{run_id}"


def listed(
    list_page: Callable[..., Any], field: str, *, where: dict[str, Any], **scope: Any
) -> Iterator[Any]:
    """Yields `field`'s items from every page that matches the predicate `where`."""
    token = ""
    while True:
        query = json.dumps({"predicates": [where]})
        page = list_page(page_token=token, page_size=100, filter=query, **scope)
        yield from getattr(page, field) or ()
        if not (token := page.next_page_token):
            return


def named(name: str, list_page: Callable[..., Any], field: str, **scope: Any) -> Iterator[Any]:
    where = {"key": "display_name", "operation": "EQUALS", "string_value": name}
    return listed(list_page, field, where=where, **scope)


def quietly(call: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Drops the link that the SDK prints for everything it creates."""
    with contextlib.redirect_stdout(io.StringIO()):
        return call(*args, **kwargs)
