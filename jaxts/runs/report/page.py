"""Writing the page."""

import shlex
from pathlib import Path

import jinja2

from jaxts.runs.atomic import write_atomically
from jaxts.runs.folder import RunFolder
from jaxts.runs.report import charts, of_run, of_search
from jaxts.runs.search.folder import SearchFolder


def write_report(path: Path, failure: str | None = None) -> Path:
    """Make `report.html` in the folder of a run or a search, finished or not."""
    search, run = SearchFolder(path), RunFolder(path)
    contents = of_search.contents(search) if search.exists() else of_run.contents(run)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["charts"] = charts
    page = templates.get_template("report.html").render(
        contents, failure=failure, folder=shlex.quote(str(path)), environment=run.environment()
    )
    write_atomically(run.report, page)
    return run.report
