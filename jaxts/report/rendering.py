"""Filling in a template, with every value escaped."""

from typing import Any

import jinja2

from jaxts.report import charts

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals["charts"] = charts


def rendered(name: str, *values: dict[str, Any], **more: Any) -> str:
    return _TEMPLATES.get_template(name).render(*values, **more)
