"""`python -m jaxts` is the `jaxts` command."""

import sys

from jaxts.cli.main import main

sys.exit(main())
