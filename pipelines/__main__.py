"""The `adanet-tfx` command, which is also `python -m adanet_tfx.pipelines`."""

from adanet_tfx.pipelines import cli, process


def main() -> None:
    process.run(cli.main)


if __name__ == "__main__":
    main()
