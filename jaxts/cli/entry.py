"""The process around the command: its exit status, and Ctrl-C."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NoReturn


def run(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command on a second thread, leaving this one free to notice Ctrl-C.

    A thread inside a jitted call notices nothing until the call ends, which can take minutes.
    """

    def command() -> int:
        from jaxts.cli.main import main

        return main(arguments)

    # Importing and tracing make millions of lasting objects, which each collection would visit.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale's encoding may lack a user's names
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        running = ThreadPoolExecutor(1).submit(command)
        while not wait([running], timeout=0.2).done:  # on Windows, Ctrl-C does not end a wait
            pass
        gc.freeze()  # or Python would visit them all once more as it exits
        sys.exit(running.result())
    except KeyboardInterrupt:
        from rich.console import Console

        console = Console(file=sys.__stderr__)
        console.show_cursor()  # the progress bar hides it
        console.out("\njaxts: interrupted; run the same command to go on", highlight=False)
        os._exit(130)  # every file is written so that it survives a kill
