"""S-box pooling, section 4: Table 2 and the guessing-entropy curves, for three devices and four attacks."""

import json
from dataclasses import dataclass
from pathlib import Path

import yaml

from reproduce.experiment import PLOT_ONLY, Comparison, Experiment, chart, series
from reproduce.product import EXAMPLES, Json, call, set_flags

ATTACKS = {"mlp": "DL", "template": "TA", "pooled-template": "TA_p", "stochastic": "SA"}


@dataclass
class Device:
    """A row of the paper's Table 2, and the example that stands in for it."""

    example: str
    title: str
    original: str
    n_ori: int
    n_min: int
    samples: int
    gain: int
    gain_text: str
    curves: tuple[str, ...]  # the sets in the paper's figure
    order: str  # of the attacks, as the paper words it
    explanation: str


SEQUENTIAL = Device(
    "sequential",
    "DUT1, unmasked software (Figure 1)",
    "a ChipWhisperer's XMEGA",
    *(10_000, 6_700, 50, 16, "16"),
    ("nPR_1", "PR_16", "nPR_16"),
    "DL is best, TA and TA_p slightly worse, SA worst",
    "The simulated leakage is linear in the bits and its noise is Gaussian, which is just what SA and TA_p "
    "assume, so the network has nothing to add. Our templates are shrunk, so they still fit where the "
    "paper's are singular.",
)
MASKED = Device(
    "masked",
    "DUT2, masked software (Figure 2)",
    "the ASCADv1 traces",
    *(50_000, 37_000, 700, 14, "14"),
    ("nPR_1", "PR_14", "nPR_14"),
    "DL is slightly better than TA and TA_p, SA worst",
    "The simulated masking is perfect: all classes have the same mean, so TA_p and SA, which model means "
    "alone, can learn nothing. TA sees the masked value in its covariances.",
)
PARALLEL = Device(
    "parallel",
    "DUT3, masked parallel hardware (Figure 3)",
    "a 90 nm secure microcontroller whose traces are not public",
    *(480_000, 410_000, 500, 8, "at least 8"),
    ("nPR_1", "PR_16", "PR_8", "nPR_8"),
    "TA and TA_p are better than DL",
    "The paper puts its lower gain down to the four S-boxes of a group disturbing each other. They do here "
    "too, but all in the same way, so one model still fits all sixteen.",
)


def missing_attacks(device: Device, stages: Json) -> Json:
    """A profiler, an attacker and a ranker for each of the paper's attacks that the example lacks."""
    present = {stage.get("model") for stage in stages.values()}
    added: Json = {}
    for model in (model for model in ATTACKS if model not in present):
        # A covariance for each of 256 values would need far more traces to see through a mask.
        labels = "hamming-weight" if model == "template" and device is not SEQUENTIAL else "identity"
        name = f"paper-{model}"
        added[f"stages.{name}"] = {"type": "profiler", "inputs": ["pool"], "model": model, "labels": labels}
        added[f"stages.{name}-attack"] = {"type": "attacker", "inputs": ["pool", name]}
        added[f"stages.{name}-rank"] = {"type": "ranker", "inputs": [f"{name}-attack"]}
    return added


def study(folder: Path, device: Device) -> dict[str, Json]:
    """The study of each attack, by the paper's name for it."""
    example = EXAMPLES / f"pooling-{device.example}.yaml"
    flags = set_flags(missing_attacks(device, yaml.safe_load(example.read_text())["stages"]))
    printed = call(
        "sidestream", "study", "pooling", example, "--out", folder / example.stem, "--json", *flags
    )
    by_model = {each["model"]: each for each in json.loads(printed)["study"]["profilers"].values()}
    return {name: by_model[model] for model, name in ATTACKS.items()}


def figure(value: float | None, form: str = "{:,}") -> str:
    return "none" if value is None else form.format(value)


def baseline_effort(attack: Json) -> float | None:
    return attack["points"][0]["effort"]


def compare(device: Device, attacks: dict[str, Json]) -> list[Comparison]:
    network = attacks["DL"]
    gain, time_gain = network["gain_traces"], network["gain_time"]
    efforts = {name: effort for name, each in attacks.items() if (effort := baseline_effort(each))}
    best = min(efforts, key=efforts.__getitem__, default=None)
    return [
        Comparison(
            "N_ori; samples in a window",
            f"{device.n_ori:,}; {device.samples}",
            f"{network['n_ori']:,}; {network['samples']}",
        ),
        Comparison("N_min, by DL", f"{device.n_min:,}", figure(network["n_min"])),
        Comparison("Gain in traces, by DL", device.gain_text, figure(gain), (gain or 0) >= device.gain),
        Comparison(
            "Gain in time, by DL",
            device.gain_text,
            figure(time_gain, "{:.1f}"),
            (time_gain or 0) >= 0.75 * device.gain,
        ),
        Comparison(
            "Gain in traces, by the others",
            PLOT_ONLY,
            ", ".join(
                f"{name} {figure(each['gain_traces'])}" for name, each in attacks.items() if name != "DL"
            ),
        ),
        Comparison(
            "Attack traces needed, unpooled",
            device.order,
            ", ".join(f"{name} {figure(efforts.get(name), '{:,.0f}')}" for name in attacks),
            best is not None and device.order.startswith(best),
        ),
    ]


def curves(device: Device, name: str, attack: Json) -> Json:
    wanted = device.curves if attack["n_min"] else ("baseline", "all pooled")
    lines = [
        series(
            f"{point['label']} ({point['profiling_traces']:,} traces)",
            point["attack_traces"],
            point["log2_guessing_entropy"],
            dashed=not point["pooled"],
        )
        for point in attack["points"]
        if point["label"] in wanted and point["attack_traces"]
    ]
    return chart(f"{name}: guessing entropy", "attack traces", "log2, mean of the bytes", lines, log_y=False)


def run(device: Device, folder: Path) -> Experiment:
    attacks = study(folder, device)
    return Experiment(
        f"Pooling: {device.title}",
        f"examples/pooling-{device.example}.yaml, a simulated stand-in for {device.original}.",
        compare(device, attacks),
        device.explanation,
        ["Attack", "N_ori", "N_min", "Gain in traces", "Gain in time", "The study's verdict"],
        [
            [name, figure(each["n_ori"]), figure(each["n_min"]), figure(each["gain_traces"])]
            + [figure(each["gain_time"], "{:.1f}"), each["verdict"].partition(": ")[2]]
            for name, each in attacks.items()
        ],
        [curves(device, name, each) for name, each in attacks.items()],
    )
