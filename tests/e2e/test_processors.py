"""The same binary on processors with fewer instructions."""

import json
import os
import platform
import subprocess

import numpy as np
import pytest
from support import BINARY, BUILD, run, simulated, write_pipeline

STAGES = simulated(1000, 10, clone={"dtype": "int16"}, victim={"dtype": "int16"})


def assert_alike(scores, final, reference):
    """Scores agree to rounding, and ranks within their intervals."""
    np.testing.assert_allclose(scores, reference.scores(), rtol=1e-4, atol=1e-3)
    assert final["log2_rank"] > 30 and abs(final["log2_rank"] - reference.final()["log2_rank"]) < 0.1


@pytest.mark.parametrize("isa", ["base", "avx2"])
def test_each_instruction_set_gives_the_same_result(tmp_path, isa):
    done = run(tmp_path, STAGES, name=isa, env={"SIDESTREAM_ISA": isa})
    assert_alike(done.scores(), done.final(), run(tmp_path, STAGES))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the emulated processor is an x86-64")
@pytest.mark.skipif(BUILD.name == "sanitize", reason="AddressSanitizer does not run under the emulator")
def test_it_runs_on_a_processor_without_avx(tmp_path):
    command = ["qemu-x86_64", "-cpu", "Nehalem", BINARY, "run", write_pipeline(tmp_path, STAGES), "--json"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment, timeout=300)
    assert done.returncode == 0 and "restarting" not in done.stderr, done.stderr
    final = json.loads(done.stdout)["stages"]["rank"]["attacks"]["victim"]["final"]
    assert_alike(np.load(tmp_path / "runs/pipeline/attack/victim.scores.npy"), final, run(tmp_path, STAGES))
