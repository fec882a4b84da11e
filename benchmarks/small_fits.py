"""The seconds that `jaxts.Classifier` takes on a few rows, fit after fit in one process.

`benchmarks.waiting` runs this file with each version of jaxts, so it uses only the public API.
"""

import json
import time

import numpy as np

import jaxts

FITS = {  # rows, features, classes and steps
    "a first Classifier fit": (89, 7, 3, 400),
    "the same fit again": (89, 7, 3, 400),
    "a fit of a new width": (89, 13, 3, 400),
    "of a new width and length": (120, 30, 3, 400),
    "of a new width and number of classes": (89, 20, 4, 400),
    "of 20 steps": (89, 9, 3, 20),
    "of 20 steps and a new width": (89, 17, 3, 20),
}


def seconds_to_fit(rows: int, features: int, classes: int, steps: int) -> float:
    labels = np.arange(rows) % classes
    noise = np.random.default_rng(features).normal(size=(2, rows, features))
    source, target = 3 * np.eye(features)[labels] + noise
    classifier, start = jaxts.Classifier(steps=steps), time.perf_counter()
    classifier.fit(source, labels, target=target + 1)
    return time.perf_counter() - start


if __name__ == "__main__":
    print(json.dumps({name: seconds_to_fit(*sizes) for name, sizes in FITS.items()}))
