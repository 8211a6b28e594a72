"""The README and the docs: their commands and pipelines run, and their links lead somewhere."""

import functools
import json
import re
import shlex
import shutil

import numpy as np
import pytest
import writers
import yaml
from support import (
    KEY,
    ROOT,
    SBOX,
    WEIGHT,
    WINDOWS,
    evaluation,
    key_bytes,
    run,
    sidestream,
    simulated,
    write_pipeline,
)
from test_formats import read_back

PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# These wait for peers or a browser, take long, or hold a placeholder, so only their words are checked.
NOT_RUN = re.compile(r"^(stage|collect|study|stop) |--detach|--serve \d|^report .*--serve|\bHEX\b")


def blocks(page, *languages):
    return [text for language, text in FENCE.findall(PAGES[page]) if language in languages]


def prose(page):
    return FENCE.sub("", PAGES[page])


def commands(page):
    """The lines that start with the program, in the page's shell blocks and indented ones, less that word."""
    shell = "".join(blocks(page, "sh", "console"))
    return re.findall(r"^(?:\$ )?sidestream (.*)", shell, re.MULTILINE) + re.findall(
        r"^    sidestream (.*)", prose(page), re.MULTILINE
    )


def mappings(page):
    return [yaml.safe_load(text) for text in blocks(page, "yaml") if "scrape_configs" not in text]


def pipelines(page):
    return [text for text in blocks(page, "yaml") if "stages" in yaml.safe_load(text)]


def pages_with(find):
    pages = [page for page in PAGES if find(page)]
    assert pages
    return pytest.mark.parametrize("page", pages)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the manual names, from the simulated device, and a finished run."""
    folder = tmp_path_factory.mktemp("desk")
    device = {"type": "simulator", "samples": 1700, "noise": 1, "dtype": "int8"}
    victim = {**device, "traces": 60, "key": KEY}
    exports = {
        f"save-{name}": {"type": "export", "inputs": [name], "path": f"{name}.trs"}
        for name in ("clone", "victim")
    }
    done = run(folder, evaluation({**device, "traces": 5000}, victim, WINDOWS, **exports))
    np.save(folder / "scores.npy", done.scores())
    arrays = read_back(tmp_path_factory.mktemp("arrays"), victim)
    traces, plaintexts = arrays["npy"], arrays["plaintexts"]
    writers.store(
        folder / "victim", {"traces.npy": writers.npy(traces), "plaintexts.npy": writers.npy(plaintexts)}
    )
    np.save(
        folder / "outputs.npy",
        -np.abs(WEIGHT - WEIGHT[SBOX[plaintexts ^ key_bytes()]][..., None], dtype=float),
    )
    project = {"traces": traces, "textin": plaintexts}
    (writers.store(folder, writers.chipwhisperer([project])) / "p.cwp").rename(folder / "Tutorial_B5.cwp")
    write_pipeline(folder, simulated(victim_traces=100))
    return folder


@pytest.fixture
def here(desk, tmp_path):
    return shutil.copytree(desk, tmp_path / "here")


@pages_with(commands)
def test_commands_run_in_the_order_shown(page, here):
    """`pipeline.yaml` is the page's own pipeline, if it shows one, and else a simulated one."""
    for text in pipelines(page)[:1]:
        (here / "pipeline.yaml").write_text(text)
    for line in commands(page):
        words = shlex.split(line.split(" > ")[0], comments=True)
        if NOT_RUN.search(line):
            continue
        if words[0] in ("status", "report") and not (here / words[1] / "result.json").exists():
            shutil.copytree(here / "pipeline.run", here / words[1], dirs_exist_ok=True)
        sidestream(*words, cwd=here)


@pages_with(pipelines)
def test_pipelines_find_the_key(page, here):
    for text in pipelines(page):
        (here / "shown.yaml").write_text(text)
        sidestream("validate", "shown.yaml", cwd=here)
        result = json.loads(sidestream("run", "shown.yaml", "--json", cwd=here).stdout)
        assert result["lowest"]["log2_rank"] == 0


def complete(excerpt):
    """The stages of a pipeline around an excerpt: some stages, or some options of an `ingest`."""
    if not all(isinstance(value, dict) and "type" in value for value in excerpt.values()):
        source = {} if "listen" in excerpt else {"path": "traces.npy"}
        excerpt = {"victim": {"type": "ingest", **source, **excerpt}}
    stages = simulated() | excerpt
    for name, stage in excerpt.items():
        if stage["type"] in ("aligner", "transform"):
            stages["pool"]["inputs"] = [name]
        if stage["type"] == "saved-model":
            stages["pool"]["inputs"] = ["victim"]
            del stages["clone"]
        if stage["type"] == "ranker":
            stages["usual-rank"] = simulated()["rank"]
        if stage["type"] == "export":
            stages[name] = {**stage, "inputs": ["victim"]}
    return stages


@pages_with(lambda page: len(mappings(page)) > len(pipelines(page)))
def test_excerpts_of_pipelines_are_valid(page, tmp_path):
    for excerpt in mappings(page):
        if "stages" not in excerpt:
            sidestream("validate", write_pipeline(tmp_path, complete(excerpt)))


@functools.cache
def flags_of(command):
    return set(re.findall(r"^  (--[a-z-]+)", sidestream(command, "--help").stdout, re.MULTILINE)) | {"--help"}


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_flags_exist(page):
    for line in commands(page) + re.findall(r"`sidestream ([a-z][^`]*)`", prose(page)):
        assert set(re.findall(r"(?<!\S)--[a-z-]+", line)) <= flags_of(line.split()[0]), line
        for example in re.findall(r"examples/\S+", line):
            sidestream("validate", ROOT / example)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"
