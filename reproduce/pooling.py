"""S-box pooling, section 4: Table 2 and the guessing-entropy curves, for three devices and four attacks."""

import hashlib
import json
import math
import shutil
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import yaml

from reproduce.experiment import PLOT_ONLY, Comparison, Experiment, chart, series
from reproduce.product import BUILD, EXAMPLES, Json, call, set_flags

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
    order: tuple[tuple[str, ...], ...]  # of the unpooled attacks, from the best
    explanation: str


SEQUENTIAL = Device(
    example="sequential",
    title="DUT1, unmasked software (Figure 1)",
    original="a ChipWhisperer's XMEGA",
    n_ori=10_000,
    n_min=6_700,
    samples=50,
    gain=16,
    gain_text="16 (optimal)",
    curves=("nPR_1", "PR_16", "nPR_16"),
    order=(("DL",), ("TA", "TA_p"), ("SA",)),
    explanation=(
        "The simulated leakage is linear in the bits and its noise is Gaussian. That is just what TA, TA_p "
        "and SA assume, while the network must learn it from some 40 traces a class. Our templates are "
        "shrunk, so they fit where the paper's are singular. They need so few traces that a sixteenth is a "
        "few dozen, and whether those match is a close call."
    ),
)
MASKED = Device(
    example="masked",
    title="DUT2, masked software (Figure 2)",
    original="the ASCADv1 traces",
    n_ori=50_000,
    n_min=37_000,
    samples=700,
    gain=14,
    gain_text="14 (optimal)",
    curves=("nPR_1", "PR_14", "nPR_14"),
    order=(("DL",), ("TA", "TA_p"), ("SA",)),
    explanation=(
        "The simulated masking is perfect: all classes have the same mean, so TA_p and SA, which model "
        "means alone, never find the key and have no baseline. TA sees through the mask by its covariances, "
        "one for each Hamming weight."
    ),
)
PARALLEL = Device(
    example="parallel",
    title="DUT3, masked parallel hardware (Figure 3)",
    original="a 90 nm secure microcontroller",
    n_ori=480_000,
    n_min=410_000,
    samples=500,
    gain=8,
    gain_text="≥ 8 (sub-optimal)",
    curves=("nPR_1", "PR_16", "PR_8", "nPR_8"),
    order=(("TA", "TA_p"), ("DL",)),
    explanation=(
        "The paper falls short of 16, and puts that down to the four S-boxes of a group disturbing each "
        "other. They do here too, but all in the same way, so one model still fits all sixteen. A tenth of "
        "the unmasked value leaks, which TA_p and SA can use. DL and TA learn Hamming weights, to suit the "
        "fewer traces."
    ),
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
    # A resumed study keeps its fits, but is slow to go through its sets again, so its answer is kept.
    inputs = (BUILD / "sidestream").read_bytes() + example.read_bytes() + json.dumps(flags).encode()
    out = folder / example.stem
    answer = out.with_suffix(f".{hashlib.sha256(inputs).hexdigest()[:16]}.json")
    if not answer.exists():
        call("sidestream", "study", "pooling", example, "--out", out, *flags)
        shutil.copy(out / "result.json", answer)
    by_model = {each["model"]: each for each in json.loads(answer.read_text())["study"]["profilers"].values()}
    return {name: by_model[model] for model, name in ATTACKS.items()}


def figure(value: float | None, form: str = "{:,}") -> str:
    return "none" if value is None else form.format(value)


def baseline_effort(attack: Json) -> float | None:
    return attack["points"][0]["effort"]


def is_in_order(device: Device, efforts: dict[str, float]) -> bool:
    tiers = [[efforts.get(name, math.inf) for name in tier] for tier in device.order]
    return all(max(better) < min(worse) for better, worse in pairwise(tiers))


def compare(device: Device, attacks: dict[str, Json]) -> list[Comparison]:
    network = attacks["DL"]
    gain, time_gain = network["gain_traces"], network["gain_time"]
    efforts = {name: effort for name, each in attacks.items() if (effort := baseline_effort(each))}
    return [
        Comparison(
            "N_ori; samples in a window",
            f"{device.n_ori:,}; {device.samples}",
            f"{network['n_ori']:,}; {network['samples']}",
        ),
        Comparison("N_min, by DL", f"{device.n_min:,}", figure(network["n_min"])),
        Comparison("Gain in traces, by DL", device.gain_text, figure(gain), gain == device.gain),
        Comparison(
            "Gain in time, by DL",
            device.gain_text,
            figure(time_gain, "{:.1f}"),
            abs((time_gain or 0) / device.gain - 1) <= 0.25,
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
            "fewest first: " + "; ".join(map(" and ".join, device.order)),
            ", ".join(f"{name} {figure(efforts.get(name), '{:,.0f}')}" for name in attacks),
            is_in_order(device, efforts),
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
