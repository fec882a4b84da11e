"""`python -m jaxts` is the `jaxts` command."""

from jaxts.cli.entry import run

if __name__ == "__main__":
    run()
