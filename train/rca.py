"""`python -m train.rca` is `jaxts train rca`."""

import sys

from jaxts.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "rca", *sys.argv[1:]]))
