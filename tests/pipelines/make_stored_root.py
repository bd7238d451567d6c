"""Stores a very small root under this release's version, for every later release to open.

python -m tests.pipelines.make_stored_root
"""

import shutil
import tempfile
from pathlib import Path

import adanet_tfx
from adanet_tfx import pipelines
from adanet_tfx.pipelines.predict import predict
from tests.pipelines import customers

FOLDER = Path(__file__).with_name("stored_roots")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = customers.add_span(folder, 1, customers.customers(400, seed=1))
        config = customers.config(folder)
        assert pipelines.run(config).status == "pushed"
        root = pipelines.Root(config.root)
        predict(root.served_model(), str(rows), output=str(folder / "predictions.csv"))

        # These hold this machine's paths and name, and no later run needs them.
        root.artifacts.rmtree()
        for path in [root.metadata, *folder.rglob(".lock"), *folder.rglob("*.tfevents.*")]:
            path.unlink()
        print(shutil.make_archive(str(FOLDER / adanet_tfx.__version__), "zip", folder))


if __name__ == "__main__":
    main()
