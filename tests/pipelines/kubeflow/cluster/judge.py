"""Parses the package on standard input strictly. Runs in the newest kfp SDK's environment."""

import sys

import yaml
from google.protobuf.json_format import ParseDict
from kfp import components
from kfp.kubernetes.kubernetes_executor_config_pb2 import KubernetesExecutorConfig
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineDeploymentConfig, PipelineSpec, PlatformSpec

text = sys.stdin.read()
spec, platform = yaml.safe_load_all(text)
assert ParseDict(spec, PipelineSpec()).schema_version == "2.1.0"
ParseDict(platform, PlatformSpec())
# These two are free-form in the documents' own messages.
executors = ParseDict(spec["deploymentSpec"], PipelineDeploymentConfig()).executors
for label, pod in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].items():
    assert label in executors
    ParseDict(pod, KubernetesExecutorConfig())
print(components.load_component_from_text(text).name)
