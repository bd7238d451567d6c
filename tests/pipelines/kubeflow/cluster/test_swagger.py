"""Every request of `submit` and `schedule`, held to the specification of KFP's API."""

import dataclasses
import json
import os
import re
from pathlib import Path

import jsonschema
import pytest

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def swagger():
    if not os.environ.get("KFP_SWAGGER"):
        pytest.skip(
            "KFP_SWAGGER does not name kubeflow/pipelines' kfp_api_single_file.swagger.json"
        )

    def closed(schema):
        """Swagger allows unknown fields, and the server does not."""
        is_model = schema.get("type") == "object" and "properties" in schema
        return {"additionalProperties": False} | schema if is_model else schema

    return json.loads(Path(os.environ["KFP_SWAGGER"]).read_text(), object_hook=closed)


def check(request, swagger):
    """Validates the request and the fake server's answer, and returns the operation's id."""

    def validate(value, schema):
        jsonschema.Draft4Validator(schema | {"definitions": swagger["definitions"]}).validate(value)

    method = request.method.lower()
    [operation] = [
        operations[method]
        for path, operations in swagger["paths"].items()
        if method in operations and re.fullmatch(re.sub(r"{.*?}", "[^/:]+", path), request.path)
    ]
    given = {("query", name): value for name, value in request.query.items()}
    given |= {("formData", name): value for name, value in request.files.items()}
    body = request.body
    for parameter in operation.get("parameters", []):
        if parameter["in"] == "body":
            validate(body, parameter["schema"])
            body = None
        elif parameter["in"] != "path":
            value = given.pop((parameter["in"], parameter["name"]), None)
            assert value is not None or not parameter.get("required"), parameter["name"]
            assert value is None or parameter["type"] != "integer" or value.isdigit()
    assert not given
    assert body is None
    # To Swagger a filter is any string. The SDK spells its own, for experiments, as protobuf may.
    if "filter" in request.query and not request.path.endswith("experiments"):
        validate(json.loads(request.query["filter"]), {"$ref": "#/definitions/v2beta1Filter"})
    validate(request.answer, operation["responses"]["200"]["schema"])
    return operation["operationId"].rpartition("_")[2]


def test_every_request_is_valid(swagger, on_server, kfp_server, write_config):
    for _ in range(3):
        kfp_server.add("recurringruns", display_name="churn", status="DISABLED")
    assert on_server("submit", "--wait", "--time-budget", "5") == 0
    assert on_server("schedule") == 0
    write_config(namespace="team", experiment="other", service_account="robot")
    for options in (["--cron", "0 5 * * *"], ["--list"], ["--pause"], ["--remove"]):
        assert on_server("schedule", *options) == 0
    assert on_server("submit") == 0

    assert {check(request, swagger) for request in kfp_server.requests} == {
        *("ListPipelines", "UploadPipeline", "ListPipelineVersions", "UploadPipelineVersion"),
        *("ListExperiments", "CreateExperiment", "ListRuns", "CreateRun", "GetRun"),
        *("ListRecurringRuns", "CreateRecurringRun", "EnableRecurringRun"),
        *("DisableRecurringRun", "DeleteRecurringRun"),
    }

    request = next(r for r in kfp_server.writes if r.path.endswith("recurringruns"))
    for slip in ({"max_concurrency": 1}, {"catch_up": False}, {"mode": "ON"}):
        with pytest.raises(jsonschema.ValidationError):
            check(dataclasses.replace(request, body=request.body | slip), swagger)
