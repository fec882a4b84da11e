"""Parts for `benchmarks.gpu` to run. They import little, so that they start quickly."""

import fcntl
import subprocess
import sys
import warnings


def failing(setup):
    yield "before_failing", 1.0
    import an_absent_library  # noqa: F401


def hanging(setup):
    """Its child holds a lock for as long as it lives."""
    with (setup.scratch / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
        with subprocess.Popen(sleep, pass_fds=[lock.fileno()]):
            yield "before_hanging", 2.0


def sound(setup):
    with (setup.scratch / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    warnings.warn("the capture failed", stacklevel=1)
    yield "last", 3.0
