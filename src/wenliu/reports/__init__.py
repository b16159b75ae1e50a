"""Reports as single HTML files, which load nothing and run no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def render(template: str, **values: object) -> str:
    """Fill a template that extends `page.html`. Every value but a chart is written as text."""
    return _TEMPLATES.get_template(template).render(values)


def format_number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
