"""Charts as inline SVG. The browser sets their text, so Chinese needs no font here."""

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import pygal
from markupsafe import Markup
from pygal.style import Style

from wenliu.reports import format_number

Points = Sequence[tuple[float, float | None]]

_OPTIONS = {
    "width": 480,
    "height": 320,
    "disable_xml_declaration": True,
    "no_data_text": "",
    "legend_at_bottom": True,
    "include_x_axis": True,
    "max_scale": 7,
    "value_formatter": format_number,
    "x_value_formatter": format_number,
    "style": Style(
        background="white",
        font_family="system-ui, sans-serif",
        label_font_size=12,
        major_label_font_size=12,
        title_font_size=13,
        opacity=1,
        stroke_width=2,
        guide_stroke_color="#ddd",
        major_guide_stroke_color="#ddd",
        colors=("#0969da", "#c2570c", "#6e7781", "#1a7f37", "#8250df"),
    ),
}


def lines(title: str, x_title: str, series: Mapping[str, Points], target: float | None) -> Markup:
    """A line for each series, and a dashed one across them at `target`."""
    chart = pygal.XY(x_title=x_title, dots_size=1.5, **_OPTIONS)
    for name, points in series.items():
        chart.add(name, [point for point in points if point[1] is not None])
    if target is not None:
        ends = [
            (limit(x for line in series.values() for x, _ in line), target) for limit in (min, max)
        ]
        chart.add("target", ends, show_dots=False, stroke_style={"dasharray": "6, 4"})
    return _figure(title, chart)


def bars(title: str, rows: Sequence[str], series: Mapping[str, Sequence[float | None]]) -> Markup:
    """A horizontal bar for each row, from the top down, in which the series are stacked."""
    chart = pygal.HorizontalStackedBar(x_labels=rows[::-1], show_legend=len(series) > 1, **_OPTIONS)
    for name, values in series.items():
        chart.add(name, values[::-1])
    return _figure(title, chart)


def _figure(title: str, chart: Any) -> Markup:
    chart.add_xml_filter(_without_scripts)
    columns = len(chart.raw_series)  # pygal cuts off a row of the legend that is not full
    svg = Markup(chart.render(is_unicode=True, legend_at_bottom_columns=columns))
    return Markup("<figure><figcaption>{}</figcaption>{}</figure>").format(title, svg)


def _without_scripts(svg: Element) -> Element:
    """pygal writes its options into a script, for tooltips that these pages do without."""
    for parent in svg.findall("defs[script]"):
        parent[:] = [child for child in parent if child.tag != "script"]
    return svg
