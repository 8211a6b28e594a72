"""`python -m bench.sizing`: what each stage costs for a trace of 100,000 int8 samples, as separate processes
over CURVE, and the tables of docs/machines.md that follow from that. It needs `ss`, from iproute2."""

import json
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from bench.harness import BUILD, Bench
from bench.jobs.live import evaluation, start_process, tcp_flags

SAMPLES, FEW, MANY = 100_000, 2048, 18_432
CAMPAIGN, CORES, LINK_BYTES, DISK_BYTES, PAGE = 1e7, 16, 1.1e9, 2e9, 4096
SEARCH = 4000

Costs = dict[str, NDArray[np.float64]]  # by stage: CPU seconds, and bytes sent to its callers


def sent_bytes(port: int) -> int:
    listing = subprocess.check_output(["ss", "-Htin", f"src 127.0.0.1:{port}"], text=True)
    return sum(map(int, re.findall(r"bytes_sent:(\d+)", listing)))


def has_finished(out: Path, stage: str) -> bool:
    path = out / "state" / "status.json"
    return path.exists() and json.loads(path.read_text())["stages"][stage]["state"] == "finished"


def measure(bench: Bench, stages: dict[str, Any]) -> Costs:
    """One more stage, which is never started, keeps the others up to be looked at."""
    last, out = list(stages)[-1], bench.folder / "spread"
    shutil.rmtree(out, ignore_errors=True)
    flags, port = tcp_flags(bench, {**stages, "absent": stages[last]})
    with ExitStack() as stack:
        pids = {name: start_process(stack, "stage", name, *flags, "--state", out / "work") for name in stages}
        collector = psutil.Process(start_process(stack, "collect", *flags, "--out", out))
        while not has_finished(out, last):
            assert collector.status() != psutil.STATUS_ZOMBIE, (out / "result.json").read_text()
            time.sleep(0.1)
        order = list(json.loads((out / "result.json").read_text())["stages"])
        return {
            name: np.array([sum(psutil.Process(pid).cpu_times()[:2]), sent_bytes(port + order.index(name))])
            for name, pid in pids.items()
        }


def pipelines(path: Path, traces: int) -> dict[str, dict[str, Any]]:
    clone = {"type": "ingest", "role": "profiling", "path": str(path), "range": [0, traces]}
    victim = {"type": "simulator", "traces": 100, "samples": SAMPLES, "dtype": "int8"}
    plain = {**evaluation(victim, 0), "clone": clone}
    step = {"reference": [100, 1100], "search": [0, SEARCH], "min_correlation": 0}
    aligned = {"align": {"type": "aligner", "inputs": ["clone", "victim"], "steps": [step]}, **plain}
    aligned["pool"] = {**plain["pool"], "inputs": ["align"]}
    snr = {"clone": clone, "snr": {"type": "leakage", "inputs": ["clone"], "tests": ["snr"]}}
    return {"Templates": plain, "Alignment, then templates": aligned, "SNR of whole traces": snr}


def show_seconds(seconds: float) -> str:
    return (
        f"{seconds:.2g} s"
        if seconds < 10
        else f"{seconds:.0f} s"
        if seconds < 120
        else f"{seconds / 60:.0f} min"
    )


def campaign_time(costs: Costs, machines: int) -> str:
    """The largest of three bounds. The leakage stage cannot be split, so one machine does all its work."""
    sent, alone = sum(cost[1] for cost in costs.values()), costs.get("snr", np.zeros(2))[0]
    read = min(SAMPLES, costs["clone"][1] + PAGE)
    bounds = {
        "cores": max(sum(cost[0] for cost in costs.values()) / machines, alone) / CORES,
        "disk": read / DISK_BYTES / machines,
        "network": 0 if machines == 1 else sent / LINK_BYTES / (1 if alone else machines),
    }
    limit = max(bounds, key=lambda name: bounds[name])
    return f"{show_seconds(CAMPAIGN * bounds[limit])} ({limit})"


def main() -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        bench, path = Bench(Path(folder), 1), Path(folder) / "clone.trs"
        device = {
            "type": "simulator",
            "role": "profiling",
            "traces": MANY,
            "samples": SAMPLES,
            "dtype": "int8",
        }
        made = {"clone": device, "save": {"type": "export", "inputs": ["clone"], "path": path}}
        bench.run(made, repeats=1)
        jobs = {}
        for (job, few), many in zip(
            pipelines(path, FEW).items(), pipelines(path, MANY).values(), strict=True
        ):
            low, high = measure(bench, few), measure(bench, many)
            jobs[job] = {name: np.maximum(high[name] - low[name], 0) / (MANY - FEW) for name in high}
    print("| Job | Stage | CPU µs a trace | Bytes sent a trace |\n| --- | --- | --- | --- |")
    for job, costs in jobs.items():
        for name, (seconds, sent) in costs.items():
            print(f"| {job} | {name} | {1e6 * seconds:.0f} | {sent:,.0f} |")
    print("\n| Job | 1 machine | 8 machines | 64 machines |\n| --- | --- | --- | --- |")
    for job, costs in jobs.items():
        print(f"| {job} | " + " | ".join(campaign_time(costs, machines) for machines in (1, 8, 64)) + " |")


if __name__ == "__main__":
    main()
