from .beam_runner import InProcessBeamDagRunner as InProcessBeamDagRunner
from .config import Config as Config
from .config import load as load
from .definition import build_pipeline as build_pipeline
from .kubeflow.config import KubeflowConfig as KubeflowConfig
from .kubeflow.runner import KubeflowRunner as KubeflowRunner
from .local import run as run
from .root import Root as Root
