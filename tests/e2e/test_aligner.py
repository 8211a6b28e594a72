"""The aligner, judged by the traces that it hands on."""

import json

import numpy as np
import pytest
from support import DATA, ROOT, SBOX, WEIGHT, ingest, key_bytes, needs_data, refusal, run, sidestream

STEP = {"reference": [200, 300], "search": [160, 340], "min_correlation": 0.7}


def shifted(shifts, samples=500, seed=1):
    """Noisy copies of one waveform, each late by its shift."""
    random = np.random.default_rng(seed)
    waveform = np.random.default_rng(0).normal(0, 20, 2000)
    traces = np.array([waveform[200 - shift :][:samples] for shift in shifts])
    return np.rint(traces + random.normal(0, 2, traces.shape)).astype(np.int8)


def aligning(folder, traces, steps=(STEP,), **options):
    return {
        "clone": {"role": "profiling", **ingest(folder, "clone", traces)},
        "align": {"type": "aligner", "inputs": ["clone"], "steps": list(steps), **options},
        "save": {"type": "export", "inputs": ["align"], "path": "aligned.npy"},
    }


def exported(folder, name="aligned"):
    return np.load(folder / f"{name}.npy")


def moved(traces, shifts):
    columns = np.arange(traces.shape[1]) + np.reshape(shifts, (len(traces), -1))
    return np.take_along_axis(traces, columns.clip(0, traces.shape[1] - 1), axis=1)


def account(done, source="clone"):
    return done.stage("align")["sources"][source]


def histogram(done, name):
    return {int(value): count for value, count in account(done)["tallies"][name].items()}


def test_both_roles_are_aligned_to_the_first_usable_profiling_trace(tmp_path):
    shifts = np.r_[9, 0, np.random.default_rng(2).integers(-40, 41, 700)]
    clone, attacked = shifted(shifts), shifted([7, -40, 40], samples=450, seed=3)
    clone[0] = 0
    stages = aligning(tmp_path, clone, inputs=["attacked", "clone"])
    stages["attacked"] = {"role": "attack", **ingest(tmp_path, "attacked", attacked)}
    done = run(tmp_path, stages)
    assert done.stage("align")["reference"] == {"source": "clone", "trace": 1}
    np.testing.assert_array_equal(exported(tmp_path, "aligned.clone"), moved(clone, shifts)[1:])
    np.testing.assert_array_equal(exported(tmp_path, "aligned.attacked"), moved(attacked, [7, -40, 40]))
    assert histogram(done, "step 1 shift") == dict(
        zip(*np.unique(shifts[1:], return_counts=True), strict=True)
    )
    correlations = [np.corrcoef(x[200:300], clone[1, 200:300])[0, 1] for x in moved(clone, shifts)[1:]]
    bins = np.unique(np.floor(100 * np.array(correlations) + 1e-9), return_counts=True)
    assert histogram(done, "step 1 correlation") == dict(zip(*bins, strict=True))
    np.testing.assert_array_equal(np.load(done.folder / "align/clone.before.npy"), clone[1:9, 160:340])
    np.testing.assert_array_equal(
        np.load(done.folder / "align/clone.after.npy"), moved(clone, shifts)[1:9, 160:340]
    )


def test_a_step_can_move_one_group_and_replicas_change_nothing(tmp_path):
    first, more = np.random.default_rng(4).integers([[-40], [-8]], [[41], [9]], (2, 300))
    first[0] = more[0] = 0
    traces = np.hstack([shifted(first, 900)[:, :500], shifted(first + more, 900)[:, 500:]])
    second = {"reference": [600, 700], "search": [592, 708], "applies_to": [550, 800]}
    stages = aligning(tmp_path, traces, [STEP, second], replicas=2)
    stages["clone"]["batch"] = 7
    in_group = (np.arange(900) >= 550) & (np.arange(900) < 800)
    run(tmp_path, stages)
    np.testing.assert_array_equal(
        exported(tmp_path), moved(traces, first[:, None] + more[:, None] * in_group)
    )


def test_poor_and_flat_traces_are_rejected_by_reason(tmp_path):
    traces = shifted([0] * 20)
    traces[5], traces[6, 100:400] = np.random.default_rng(5).integers(-50, 50, 500), 127
    done = run(tmp_path, aligning(tmp_path, traces))
    assert account(done)["reasons"] == {"correlation below 0.7 in step 1": 1, "flat or cut off in step 1": 1}
    np.testing.assert_array_equal(exported(tmp_path), np.delete(traces, [5, 6], axis=0))
    assert not done.stage("align").get("notes")


def test_padding_is_counted_and_can_be_refused(tmp_path):
    traces = shifted([0, 5, -5, 30, -30, 0])
    done = run(tmp_path, aligning(tmp_path, traces))
    assert histogram(done, "padded") == {0: 4}
    assert "beyond the ends" in done.stage("align")["notes"][0]
    done = run(tmp_path, aligning(tmp_path, traces, must_cover=[5, 495]), name="strict")
    assert account(done)["reasons"] == {"shifted out of must_cover": 2}


def test_rejecting_nearly_everything_fails_with_the_correlations(tmp_path):
    noise = np.random.default_rng(6).normal(size=(60, 500))
    best = [max(np.corrcoef(noise[0, 200:300], x[o : o + 100])[0, 1] for o in range(160, 241)) for x in noise]
    message = refusal(tmp_path, aligning(tmp_path, noise))
    assert "59 of the 60 traces" in message
    assert f"from {min(best):.2f} to 1.00, with a median of {sorted(best)[30]:.2f}" in message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"search": [210, 340]}, "does not hold the reference"),
        ({"search": [160, 501]}, "have 500 samples"),
        ({"reference": [200, 202]}, "3 samples or more"),
        ({"applies_to": [500, 600]}, "past the end"),
        ({"reference": [0, 20], "search": [0, 50]}, "the reference is flat"),
    ],
)
def test_a_step_that_cannot_work_is_refused(tmp_path, change, words):
    traces = shifted([0, 1])
    traces[:, :20] = 3
    assert words in refusal(tmp_path, aligning(tmp_path, traces, [{**STEP, **change}]))


@needs_data
def test_jittertime_reaches_a_correlation_of_three_quarters(tmp_path):
    def peaks(traces):
        model = WEIGHT[SBOX[plaintexts ^ key_bytes()]]
        a, b = ((x - x.mean(0)) / x.std(0) for x in (model, traces[:, 500:4400]))
        return np.abs(a.T @ b).max(axis=1) / len(traces)

    project = DATA / "cw-projects"
    plaintexts = np.load(next(project.glob("jittertime_data/traces/*textin.npy")))
    raw = np.load(next(project.glob("jittertime_data/traces/*traces.npy")))[:50]
    changes = [
        f"capture.path={project}/jittertime.cwp",
        f"stages.save={{type: export, inputs: align, path: {tmp_path}/aligned.npy}}",
    ]
    done = sidestream(
        "run",
        ROOT / "examples/jittertime.yaml",
        "--out",
        tmp_path / "run",
        "--json",
        *(f"--set={x}" for x in changes),
    )
    assert peaks(raw).max() < 0.6
    assert len(exported(tmp_path)) == 50 and peaks(exported(tmp_path)).min() >= 0.75
    assert json.loads(done.stdout)["lowest"]["log2_rank"] == 0
