"""Maps the three source folders into one package, and picks the stack by Python version."""

from setuptools import find_packages, setup

# Users' own repositories have folders of these names, so they install under adanet_tfx.
NESTED = ("components", "pipelines")

ESTIMATOR_STACK = [
    "tfx>=1.15.1,<1.16",
    "tensorflow>=2.15.1,<2.16",
    "tensorflow-estimator>=2.15,<2.16",
    "kfp-kubernetes>=1,<1.1",
    "kfp>=2.5,<2.6",  # TFX's own [kfp] extra pins kfp<2
    "setuptools<81",  # TensorBoard 2.15 imports pkg_resources
]
# TFX 1.15 holds protobuf at 3.20, which later releases of these have dropped. Left to find that
# out by itself, pip backtracks through their combinations.
LAST_WITH_PROTOBUF_3 = [
    "protobuf<3.21",
    "apache-beam<2.75",
    "envoy-data-plane<0.3",
    "google-api-core<2.30",
    "google-cloud-aiplatform<1.166",
    "google-cloud-bigquery-storage<2.37",
    "google-cloud-bigtable<2.37",
    "google-cloud-build<3.36",
    "google-cloud-datastore<2.24",
    "google-cloud-dlp<3.35",
    "google-cloud-kms<3.12",
    "google-cloud-language<2.20",
    "google-cloud-monitoring<2.30",
    "google-cloud-pubsub<2.37",
    "google-cloud-recommendations-ai<0.11",
    "google-cloud-resource-manager<1.17",
    "google-cloud-secret-manager<2.27",
    "google-cloud-spanner<3.65",
    "google-cloud-videointelligence<2.19",
    "google-cloud-vision<3.13",
    "googleapis-common-protos<1.74",
    "grpc-google-iam-v1<0.14.4",
    "grpcio-status<1.49",
    "proto-plus<1.27.2",
]
CURRENT_STACK = [
    "tfx>=1.21,<1.22",
    "tensorflow>=2.21,<2.22",
    "kfp>=2.16,<3",
    "kfp-kubernetes>=2.16,<3",
    "tensorboard>=2.20",  # tf.summary needs it, and TensorFlow no longer brings it
]
BOTH_STACKS = [
    "chardet>=7.8,<8",
    "clevercsv>=0.8,<1",
    "croniter>=2",
    "dill>=0.3",  # TFX imports it without declaring it
    "etils[epath]>=1.7",
    "filelock>=3.13",
    "jinja2>=3.1,<4",
    "kubernetes>=12",
    "lazy-loader>=0.4",
    "lightgbm>=4.5,<5",
    "matplotlib>=3.8,<4",
    "pandas>=1.5",
    "pip",  # TFX runs it for module_file without declaring it
    "pydantic>=2.7,<3",
    "python-calamine>=0.3",
    "pyyaml>=6,<7",
    "scikit-learn>=1.5,<2",
    "scipy>=1.12,<2",
    "tabulate>=0.9",
]

setup(
    package_dir={"adanet_tfx": "src/adanet_tfx"} | {f"adanet_tfx.{n}": n for n in NESTED},
    packages=find_packages("src")
    + [f"adanet_tfx.{p}" for p in find_packages(include=[f"{n}*" for n in NESTED])],
    package_data={"": ["py.typed", "*.pyi", "*.jinja"]},
    install_requires=[
        f'{r}; python_version < "3.11"' for r in ESTIMATOR_STACK + LAST_WITH_PROTOBUF_3
    ]
    + [f'{r}; python_version >= "3.11"' for r in CURRENT_STACK]
    + BOTH_STACKS,
)
