"""`python -m adanet_tfx.pipelines`, which is the `adanet-tfx` command."""

import sys

from adanet_tfx.pipelines.cli import main

sys.exit(main())
