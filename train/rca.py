"""`python -m train.rca` is `jaxts train rca`."""

import sys

from jaxts.cli.entry import run

if __name__ == "__main__":
    run(["train", "rca", *sys.argv[1:]])
