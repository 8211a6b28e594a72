"""The experiments as one report, and as the Markdown of docs/papers.md."""

import json
import textwrap
from pathlib import Path

from reproduce.experiment import Comparison, Experiment
from reproduce.product import Json, call

TITLE = "The two papers, reproduced"
COLUMNS = ["Figure", "Published", "Ours", "Agrees"]
VERDICTS = {True: "yes", False: "no", None: "-"}

USAGE = """\
`make reproduce` runs the papers' experiments through sidestream. It writes `build/reproduce/report.html`,
which has the curves too, and `papers.md` beside it, of which `docs/papers.md` is a copy. Finished runs are
reused; remove the folder to start afresh. `ONLY='toy aes256'` picks experiments. Only times vary by run."""

SCOPE = [
    "The papers are Camurati, Dell'Amico and Standaert, MCRank (TCHES 2023), and Zhou and Standaert, S-box "
    "Pooling: Towards More Efficient Side-Channel Security Evaluations (2022). A published figure is quoted "
    "only where their text gives it; none is read off a plot.",
    "Every trace here is simulated. So were MCRank's, but for ASCADv2. The pooling paper measured three real "
    "devices, and ours are stand-ins whose S-boxes leak alike by construction: they test the method and the "
    "program, and say nothing about those chips.",
    "The pooling studies train for fewer epochs than the paper's 50, on the reduced sizes that the tables "
    "give. N_min follows from the simulated noise, so it is not judged. The paper judges a match by eye, "
    "and docs/study.md gives our rule. Its gain in time follows from fitting one model in place of many; "
    "ours is measured, and agrees if within a quarter of the paper's. Attack traces needed are those that "
    "bring the guessing entropy to about 2. DL is the network, TA templates, TA_p templates with one "
    "covariance, and SA the stochastic model.",
    "Left out: the ASCADv2 traces and networks, and the programs that MCRank is compared with (Glowacz et "
    "al.'s and Grosso's histograms, and GMBounds). What the paper says of them stands beside our figures.",
    "For the real ASCADv1 files there are examples/ascad-fixed-key.yaml and "
    "examples/ascad-variable-key.yaml. They are tested on generated files of the same layout, not on the "
    "published ones.",
]


def cells(comparison: Comparison) -> list[str]:
    return [comparison.figure, comparison.published, comparison.ours, VERDICTS[comparison.agrees]]


def tally(experiments: list[Experiment]) -> str:
    verdicts = [each.agrees for experiment in experiments for each in experiment.comparisons]
    testable = len(verdicts) - verdicts.count(None)
    return f"Of the {testable} comparisons that can be judged, {verdicts.count(True)} agree with the papers."


def sections(experiment: Experiment) -> list[Json]:
    compared = {"columns": COLUMNS, "rows": [cells(each) for each in experiment.comparisons]}
    details = {"columns": experiment.columns, "rows": experiment.rows}
    return [
        {"title": experiment.title, "text": experiment.setting, "table": compared},
        {"text": experiment.explanation, "table": details, "charts": experiment.charts},
    ]


def markdown(experiments: list[Experiment]) -> str:
    def wrap(text: str, indent: str = "") -> str:
        return textwrap.fill(text, 116, subsequent_indent=indent, break_on_hyphens=False)

    blocks = [f"# {TITLE}", USAGE, tally(experiments), "\n".join(wrap(f"- {text}", "  ") for text in SCOPE)]
    for experiment in experiments:
        rows = [COLUMNS, ["---"] * len(COLUMNS), *map(cells, experiment.comparisons)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        blocks += [f"## {experiment.title}", wrap(experiment.setting), table, wrap(experiment.explanation)]
    return "\n\n".join(blocks) + "\n"


def write(folder: Path, experiments: list[Experiment]) -> None:
    result = {
        "status": "complete",
        "title": TITLE,
        "findings": [tally(experiments), *SCOPE],
        "sections": [section for experiment in experiments for section in sections(experiment)],
    }
    (folder / "result.json").write_text(json.dumps(result, allow_nan=False))
    (folder / "papers.md").write_text(markdown(experiments), encoding="utf-8")
    call("sidestream", "report", folder)
