"""What the end-to-end tests share: the binary, pipelines as dictionaries, and the real captures."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SIDESTREAM_BUILD", ROOT / "build"))
BINARY = BUILD / "sidestream"
DATA = ROOT.parent / "shared" / "data"
KEY = "2b7e151628aed2a6abf7158809cf4f3c"
WINDOWS = {"start": 110, "stride": 96, "length": 50}  # of the default simulated device

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real captures are not in ../shared/data")


def _sbox():
    """FIPS 197, section 5.1.1: the inverse in GF(2^8), then the affine map."""
    powers = [1]
    for _ in range(254):
        x = powers[-1]
        powers.append(x ^ (x << 1) ^ (0x11B if x & 0x80 else 0))
    inverse = np.zeros(256, int)
    inverse[powers] = [powers[-i] for i in range(255)]
    spread = inverse ^ (inverse << 1) ^ (inverse << 2) ^ (inverse << 3) ^ (inverse << 4)
    return ((spread ^ (spread >> 8) ^ 0x63) & 255).astype(np.uint8)


SBOX = _sbox()
WEIGHT = np.array([x.bit_count() for x in range(256)])


def key_bytes(key=KEY):
    return np.frombuffer(bytes.fromhex(key), np.uint8)


def sidestream(*arguments, status=0, timeout=120, **options):
    """Runs the command and checks its exit status."""
    done = subprocess.run(
        [BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=timeout, **options
    )
    assert done.returncode == status, f"exit status {done.returncode}\n{done.stderr}"
    return done


def wait_until(condition, seconds=90):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def write_pipeline(folder, stages, name="pipeline", **settings):
    path = Path(folder) / f"{name}.yaml"
    plain = json.loads(json.dumps({**settings, "stages": stages}, default=str))
    path.write_text(yaml.safe_dump(plain, sort_keys=False))
    return path


def logs(folder):
    return "".join(f"\n{path.name}:\n{path.read_text()}" for path in sorted(Path(folder).glob("logs/*")))


@dataclass
class Run:
    folder: Path
    result: dict
    stderr: str

    def stage(self, name):
        return self.result["stages"][name]

    def final(self, source="victim", ranker="rank"):
        return self.stage(ranker)["attacks"][source]["final"]

    def scores(self, source="victim", attacker="attack"):
        return np.load(self.folder / attacker / f"{source}.scores.npy")


def run(folder, stages, *arguments, name="pipeline", env=None, **settings):
    """Runs a pipeline in `folder`. Give each run in one folder its own name, unless it is to resume."""
    path = write_pipeline(folder, stages, name, **settings)
    out = Path(folder) / f"{name}.run"
    done = sidestream("run", path, "--out", out, "--json", *arguments, env=env and {**os.environ, **env})
    # A crash, a sanitizer's included, would otherwise be hidden by the restart.
    assert "restarting it" not in done.stderr, done.stderr + logs(out)
    return Run(out, json.loads(done.stdout), done.stderr)


def refusal(folder, stages, status=2, name="pipeline", **settings):
    """The messages of a run that must not succeed."""
    path = write_pipeline(folder, stages, name, **settings)
    return sidestream("run", path, "--out", Path(folder) / f"{name}.run", status=status).stderr


def evaluation(clone, victim, windows, /, **changes):
    """The usual six stages. A keyword adds to the options of the stage of that name, or adds a stage."""
    stages = {
        "clone": {"role": "profiling", **clone},
        "victim": {"role": "attack", **victim},
        "pool": {"type": "pooler", "inputs": ["clone", "victim"], "windows": windows},
        "profile": {"type": "profiler", "inputs": ["pool"]},
        "attack": {"type": "attacker", "inputs": ["pool", "profile"]},
        "rank": {"type": "ranker", "inputs": ["attack"]},
    }
    for name, options in changes.items():
        stages[name] = {**stages.get(name, {}), **options}
    return stages


def simulated(profiling=2000, victim_traces=30, **changes):
    """An evaluation of the default simulated device."""
    clone = {"type": "simulator", "traces": profiling}
    return evaluation(clone, {"type": "simulator", "traces": victim_traces, "key": KEY}, WINDOWS, **changes)


def ingest(folder, name, traces, **fields):
    """Saves arrays as .npy files and gives the options of a stage that reads them. Text stays an option."""
    options = {"type": "ingest"}
    for option, value in {"path": traces, **fields}.items():
        options[option] = value
        if isinstance(value, np.ndarray):
            options[option] = str(Path(folder) / f"{name}.{option}.npy")
            np.save(options[option], value)
    return options
