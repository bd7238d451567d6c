"""The entry point of a step's pod."""

from adanet_tfx.pipelines import process


def _main() -> int:
    from adanet_tfx.pipelines.kubeflow import pod  # the process's settings must precede TFX

    return pod.main()


if __name__ == "__main__":
    process.run(_main)
