"""Reading and checking a pipeline: `validate`, `graph`, `--set`, and files as people save them."""

import re

import pytest
import yaml
from support import KEY, ROOT, sidestream, simulated, write_pipeline

GOOD = f"""\
seed: 1
stages:
  clone:
    type: simulator
    role: profiling
    traces: 300
  victim:
    type: simulator
    role: attack
    traces: 10
    key: {KEY}
  pool:
    type: pooler
    inputs: [clone, victim]
    windows: {{start: 110, stride: 96, length: 50}}
  profile:
    type: profiler
    inputs: [pool]
  attack:
    type: attacker
    inputs: [pool, profile]
  rank:
    type: ranker
    inputs: [attack]
"""


def problems(folder, text, *arguments):
    (folder / "p.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return sidestream("validate", "p.yaml", *arguments, status=2, cwd=folder).stderr


@pytest.mark.parametrize(
    "old, new, message",
    [
        (
            "type: pooler",
            "type: poler",
            "p.yaml:13:11: stage 'pool': there is no type 'poler'; did you mean 'pooler'?",
        ),
        (
            "length: 50",
            "lenght: 50",
            "p.yaml:15:39: stage 'pool' has no option 'windows.lenght'; did you mean 'length'?",
        ),
        (
            "[clone, victim]",
            "[clone, victm]",
            "p.yaml:14:21: stage 'pool': there is no stage 'victm'; did you mean 'victim'?",
        ),
        ("traces: 300", "traces: 3k", "p.yaml:6:13: stage 'clone': 'traces' is '3k'; give a whole number"),
        ("traces: 300", "traces: 2.5", "p.yaml:6:13: stage 'clone': 'traces' is '2.5'"),
        ("traces: 300", "traces:", "stage 'clone': 'traces' has no value"),
        (
            "role: profiling",
            "role: profling",
            "p.yaml:5:11: stage 'clone': 'role' is 'profling'; did you mean 'profiling'?",
        ),
        ("    role: profiling\n", "", "stage 'profile': no profiling traces reach it"),
        ("[clone, victim]", "[clone, victim, pool]", "p.yaml:14:29: stage 'pool': a cycle, pool -> pool"),
        ("inputs: [pool]\n", "inputs: [pool, rank]\n", "a cycle, profile -> attack -> rank -> profile"),
        (
            "inputs: [pool]\n",
            "inputs: [clone]\n",
            "p.yaml:18:14: stage 'profile': type profiler takes windows, but 'clone' gives traces; "
            "between them, put a stage of type pooler",
        ),
        ("[clone, victim]", "[clone]", "p.yaml:7:3: stage 'victim': it feeds nothing"),
        ("seed: 1", "seed: 1\nseed: 2", "p.yaml:2:1: 'seed' is given twice, first on line 1"),
        ("seed: 1", "sead: 1", "p.yaml:1:1: the pipeline has no option 'sead'; did you mean 'seed'?"),
        ("  rank:", "  state:", "p.yaml:22:3: 'state' is the name of a folder"),
        ("  rank:", "  ../up:", "p.yaml:22:3: '../up' cannot name a stage"),
        ("    traces: 300", "\ttraces: 300", "p.yaml:6:1: not valid YAML"),
        ("traces: 300", "traces: *many", "p.yaml:6:13: YAML aliases are not supported"),
        ("start: 110, stride: 96", "starts: [1, 2]", "2 starts for 16 S-boxes"),
        ("type: ranker", "type: ranker\n    replicas: 2", "type ranker cannot be split"),
    ],
)
def test_a_problem_has_its_place_cause_and_remedy(tmp_path, old, new, message):
    assert old in GOOD
    assert message in problems(tmp_path, GOOD.replace(old, new))


def test_all_problems_come_at_once_in_the_order_of_the_file(tmp_path):
    text = GOOD.replace("traces: 300", "trace: 300").replace("type: profiler", "type: profile")
    text = text.replace("length: 50", "length: 0").replace("[attack]", "[atack]")
    lines = [int(n) for n in re.findall(r"^p\.yaml:(\d+):\d+: ", problems(tmp_path, text), re.M)]
    assert lines == sorted(lines) and {6, 15, 17, 24} <= set(lines)


@pytest.mark.parametrize(
    "line", [f"key: {KEY[:-1]}", f"key: {KEY}00", f"key: {KEY[:-1]}g", f"noise: {KEY}", f"kye: {KEY}"]
)
def test_a_bad_key_is_refused_without_being_shown(tmp_path, line):
    message = problems(tmp_path, GOOD.replace(f"key: {KEY}", line))
    assert "p.yaml:11:" in message and KEY[:12] not in message


@pytest.mark.parametrize(
    "text, message",
    [
        (b"", "not a pipeline"),
        (b"stages: {}", "no stages"),
        (b"seed: 1\n# caf\xe9\n", "p.yaml:2:"),
        (b"[" * 100_000, "nested more than 16 deep"),
        (b"#" * (2 << 20), "larger than the limit"),
        (
            yaml.safe_dump({"stages": {f"s{i}": {"type": "pooler"} for i in range(300)}}).encode(),
            "the limit is 256",
        ),
    ],
    ids=range(6),
)
def test_what_is_no_pipeline_or_past_a_limit_is_refused(tmp_path, text, message):
    assert message in problems(tmp_path, text)


def understood(folder, text, *arguments):
    """The pipeline as a run stores it, and its result."""
    (folder / "p.yaml").write_bytes(text)
    done = sidestream("run", "p.yaml", "--fresh", "--json", *arguments, cwd=folder)
    return yaml.safe_load((folder / "runs/p/pipeline.yaml").read_text()), yaml.safe_load(done.stdout)[
        "lowest"
    ]


def test_a_file_means_the_same_however_it_was_saved_or_typed(tmp_path):
    stages = yaml.safe_load(GOOD)["stages"]
    spaced = " ".join(re.findall("..", KEY.upper()))
    variants = [
        b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n").encode(),
        GOOD.encode("utf-16"),
        ("# My evaluation\n---\n" + GOOD.replace("\n  ", "\n\n  ") + "---\n").encode(),
        GOOD.replace("type: pooler", "Type: Pooler").replace("role: profiling", "ROLE: Profiling").encode(),
        GOOD.replace("traces: 300", "traces: 3e2").replace("[attack]", "attack").encode(),
        GOOD.replace(KEY, spaced).encode(),
        GOOD.replace(KEY, "0x" + KEY).encode(),
        yaml.safe_dump({"stages": dict(reversed(stages.items()))}, sort_keys=False).encode(),
    ]
    _, clean = understood(tmp_path, GOOD.encode())
    assert [understood(tmp_path, text)[1] for text in variants] == [clean] * len(variants)


def test_a_key_of_digits_alone_stays_text(tmp_path):
    stored, _ = understood(tmp_path, GOOD.replace(KEY, "0" * 31 + "7").encode())
    assert stored["stages"]["victim"]["key"] == "0" * 31 + "7"


def test_set_changes_adds_and_removes(tmp_path):
    changes = ["seed=5", "pool.windows.length=20", "pool.sboxes=[0, 1]", "victim.key=null", "rank.bits=0.5"]
    stored, _ = understood(tmp_path, GOOD.encode(), *(f"--set={change}" for change in changes))
    pool = stored["stages"]["pool"]
    assert (stored["seed"], pool["windows"]["length"], pool["sboxes"]) == (5, 20, [0, 1])
    assert stored["stages"]["victim"]["key"] is None and stored["stages"]["rank"]["bits"] == 0.5


@pytest.mark.parametrize(
    "change, message",
    [
        ("rnak.bits=1", "--set rnak.bits: there is no stage 'rnak'; did you mean 'rank'?"),
        ("rank.bits=wide", "--set rank.bits: stage 'rank': 'bits' is 'wide'"),
        ("rank.bits", "--set: write it as STAGE.OPTION=VALUE"),
        ("pool.inputs.2=clone", "a list of 2 has no item '2'"),
    ],
)
def test_a_bad_set_is_named(tmp_path, change, message):
    assert message in problems(tmp_path, GOOD, "--set", change)


def test_graph_draws_every_edge_and_the_loop():
    dot = sidestream("graph", ROOT / "pipeline.yaml").stdout
    edges = {("clone", "pool"), ("victim", "pool"), ("pool", "profile"), ("pool", "attack")}
    assert set(re.findall(r'"(\w+)" -> "(\w+)"', dot)) == edges | {("profile", "attack"), ("attack", "rank")}
    loop = ["--set", "cipher=aes256", "--set", "rank.callback=attack"]
    assert '"rank" -> "attack" [label="callback"' in sidestream("graph", ROOT / "pipeline.yaml", *loop).stdout
    mermaid = sidestream("graph", ROOT / "pipeline.yaml", "--format", "mermaid", *loop).stdout
    assert mermaid.startswith("flowchart") and mermaid.count("-->") == 6 and mermaid.count("-.->") == 1


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "Usage"),
        (["rnu"], "did you mean 'run'?"),
        (["run"], "usage: sidestream run PIPELINE"),
        (["run", "p.yaml", "--frsh"], "did you mean '--fresh'?"),
        (["run", "p.yaml", "--out"], "--out needs a value"),
        (["run", "absent.yaml"], "absent.yaml: No such file"),
        (["stages", "poler"], "did you mean 'pooler'?"),
        (["status", "absent"], "no run in absent"),
    ],
)
def test_bad_usage_exits_with_2(tmp_path, arguments, message):
    done = sidestream(*arguments, status=2, cwd=tmp_path)
    assert message in done.stderr and not done.stdout


def test_a_folder_is_not_taken_for_its_pipeline(tmp_path):
    assert str(write_pipeline(tmp_path, simulated())) in sidestream("run", tmp_path, status=2).stderr
