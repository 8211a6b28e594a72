"""What an experiment hands to the report. Tables and charts are as in orchestrator/page/page.h."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from reproduce.product import Json

PLOT_ONLY = "shown only as a plot"


@dataclass
class Comparison:
    figure: str
    published: str
    ours: str
    agrees: bool | None = None  # whether the paper's claim holds here; None where it makes none to test


@dataclass
class Experiment:
    title: str
    setting: str  # what was run, and how it departs from the paper
    comparisons: list[Comparison]
    explanation: str  # of the differences
    columns: list[str]
    rows: list[list[str]]
    charts: list[Json] = field(default_factory=list)


def series(label: str, x: Iterable[float], y: Iterable[float], **more: object) -> Json:
    return {"label": label, "x": list(x), "y": list(y), **more}


def chart(title: str, x: str, y: str, lines: Sequence[Json], log_x: bool = True, log_y: bool = True) -> Json:
    return {"title": title, "x": x, "y": y, "log_x": log_x, "log_y": log_y, "series": list(lines)}


def column(answers: Iterable[Json], name: str) -> list[float]:
    return [answer[name] for answer in answers]


def power(answer: Json) -> str:
    return f"2^{answer['log2_rank']:.2f}"


def interval(answer: Json) -> str:
    return f"2^{answer['log2_low']:.2f} to 2^{answer['log2_high']:.2f}"


def width(answer: Json) -> str:
    return f"{answer['uncertainty']:.2f} bit"


def span(values: Iterable[float], form: str) -> str:
    """'LEAST to MOST', each in the given format."""
    ordered = sorted(values)
    least, most = form.format(ordered[0]), form.format(ordered[-1])
    return least if least == most else f"{least} to {most}"
