"""Maps the three source folders into one package, and picks the stack by Python version."""

from setuptools import find_packages, setup

# Users' own repositories have folders of these names, so they install under adanet_tfx.
NESTED = ("components", "pipelines")

ESTIMATOR_STACK = [
    "tfx>=1.15.1,<1.16",
    "tensorflow>=2.15.1,<2.16",
    "tensorflow-estimator>=2.15,<2.16",
    "kfp>=2.5,<2.6",  # TFX's own [kfp] extra pins kfp<2
    "setuptools<81",  # TensorBoard 2.15 imports pkg_resources
]
# TFX 1.15 needs protobuf 3 and much else of its time. pip tries the newest release of everything
# first, and without these bounds it takes hours to walk back to the ones that fit.
ESTIMATOR_BOUNDS = """
    absl-py<2 apache-beam[gcp]<2.75 attrs<24 cachetools<7 cryptography<48 envoy-data-plane<0.3
    etils[epath]<1.14 google-api-core[grpc]<2.30 google-apitools<0.5.32 google-auth-httplib2<0.3
    google-cloud-aiplatform<1.166 google-cloud-bigquery-storage<2.37 google-cloud-bigtable<2.37
    google-cloud-build<3.36 google-cloud-datastore<2.24 google-cloud-dlp<3.35 google-cloud-kms<3.12
    google-cloud-language<2.20 google-cloud-monitoring<2.30 google-cloud-pubsub<2.37
    google-cloud-recommendations-ai<0.11 google-cloud-resource-manager<1.17
    google-cloud-secret-manager<2.27 google-cloud-spanner<3.65 google-cloud-storage<3
    google-cloud-videointelligence<2.19 google-cloud-vision<3.13
    googleapis-common-protos[grpc]<1.73.1 grpc-google-iam-v1<0.14.4 grpcio-status<1.49 httplib2<0.32
    ipython<8 kfp-kubernetes<1.1 kubernetes<13 numpy<2 pandas<2 pg8000<1.31.6 proto-plus<1.27.2
    protobuf<3.21 pyarrow<11 python-dateutil<3 requests-toolbelt<1 scipy<1.13 tenacity<9.2
    tensorflow-metadata<1.16 tensorflow-serving-api<2.16 uritemplate<4 urllib3<2 wrapt<1.15
"""
CURRENT_STACK = [
    "tfx>=1.21,<1.22",
    "tensorflow>=2.21,<2.22",
    "kfp>=2.16,<3",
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
    "joblib>=1.3",
    "kfp-kubernetes>=1,<3",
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
    "threadpoolctl>=3.1",
]

setup(
    package_dir={"adanet_tfx": "src/adanet_tfx"} | {f"adanet_tfx.{n}": n for n in NESTED},
    packages=find_packages("src")
    + [f"adanet_tfx.{p}" for p in find_packages(include=[f"{n}*" for n in NESTED])],
    package_data={"": ["py.typed", "*.pyi", "*.jinja"]},
    install_requires=[
        f'{r}; python_version < "3.11"' for r in ESTIMATOR_STACK + ESTIMATOR_BOUNDS.split()
    ]
    + [f'{r}; python_version >= "3.11"' for r in CURRENT_STACK]
    + BOTH_STACKS,
)
