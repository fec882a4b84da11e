from jaxts.config.manifest import Manifest, Trial
from jaxts.config.resolving import resolve
from jaxts.data.schema import Schema


def manifest(entries, classes=("a", "b", "c"), **settings):
    """Of a search, or with one entry of a run. It has no data behind it."""
    settings = {"target_balance": "source", "choose_after": 0} | settings
    recipes = [resolve(entry["method"], None, settings) for entry in entries]
    trials = tuple(map(Trial.of, recipes, entries))
    schema, is_search = Schema(classes, None, None, None, None, None, False), len(trials) > 1
    kind = "search" if is_search else "run"
    return Manifest(kind, "rca", None, trials[-1].settings, schema, trials, 400, is_search)
