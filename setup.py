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
]

setup(
    package_dir={"adanet_tfx": "src/adanet_tfx"} | {f"adanet_tfx.{n}": n for n in NESTED},
    packages=find_packages("src")
    + [f"adanet_tfx.{p}" for p in find_packages(include=[f"{n}*" for n in NESTED])],
    package_data={"": ["py.typed", "*.pyi", "*.jinja"]},
    install_requires=[f'{r}; python_version < "3.11"' for r in ESTIMATOR_STACK]
    + [f'{r}; python_version >= "3.11"' for r in CURRENT_STACK]
    + BOTH_STACKS,
)
