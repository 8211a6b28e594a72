"""The report and the dashboard, in a real browser."""

import base64
import json
import os
import re
import signal
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import contextmanager

import numpy as np
import pytest
from browser import Browser
from live_support import CLONE, VICTIM
from selenium.webdriver import ActionChains
from sidestream import Client
from support import BINARY, KEY, SBOX, WEIGHT, evaluation, ingest, key_bytes, run, sidestream, write_pipeline

WINDOWS = {"start": 110, "stride": 96, "length": 50}
MARKUP = "<!--<script><img src=x onerror=alert(1)>&amp;\"'"


@pytest.fixture(scope="module")
def chromium():
    started = Browser()
    yield started
    started.driver.quit()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.console() == []
    chromium.open("about:blank")


def simulated(attack_traces=300, victim=None, device=None, **changes):
    clone = {"type": "simulator", "traces": 2000, **(device or {})}
    attacked = {**clone, "traces": attack_traces, "key": KEY, **(victim or {})}
    return evaluation(clone, attacked, WINDOWS, **changes)


def open_report(browser, folder):
    url = (folder / "report.html").as_uri()
    browser.open(url)
    assert browser.requests() == [url]


def write_result(folder, **result):
    (folder / "result.json").write_text(json.dumps({"status": "complete", **result}))


@contextmanager
def serving(*arguments, **environment):
    """Gives the link that the command prints, and its process."""
    command = [BINARY, *map(str, arguments)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env={**os.environ, **environment}
    ) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("Dashboard: "))
            yield line.split()[1], process
        finally:
            process.send_signal(signal.SIGTERM)


def fetch(url, **options):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(urllib.request.Request(url, **options), timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    steps = [{"reference": [20, 100], "search": [10, 110]}]
    stages = simulated(
        device={"shift": 5},
        align={"type": "aligner", "inputs": ["clone", "victim"], "steps": steps},
        pool={"inputs": ["align"]},
        leaks={"type": "leakage", "inputs": ["align"], "tests": ["snr"]},
        tvla={"type": "simulator", "traces": 500, "fixed_versus_random": True},
        test={"type": "leakage", "inputs": ["tvla"], "tests": ["ttest"]},
        network={"type": "profiler", "inputs": ["pool"], "model": "mlp", "mlp": {"epochs": 3}},
    )
    return run(tmp_path_factory.mktemp("page"), stages, seed=2**60 + 1)


def test_a_run_leaves_a_report_with_the_verdict_the_plots_and_its_settings(browser, broken):
    open_report(browser, broken.folder)
    cards = browser.cards()
    assert cards[0] == "verdict"
    assert browser.text(".headline") == "The key was recovered"
    groups = broken.stage("rank")["attacks"]["victim"]["groups"]
    assert f"{groups['size']} attack traces at a time, in {groups['count']} separate" in browser.text(
        ".words"
    )
    plots = ["attack_traces", "spread", "entropy", "leaks/snr.npy", "align/clone.after.npy", "align/shift"]
    plots += ["test/ttest.npy", "network/training"]
    assert [card for card in plots if browser.ink(card) < 200] == []
    assert {"graph", "ledger", "models", "pipeline"} <= set(cards)
    assert str(2**60 + 1) in browser.text("[data-card=settings]")
    assert sidestream("--version").stdout.split()[1] in browser.text("[data-card=settings]")
    assert base64.b64decode(browser.driver.print_page()).startswith(b"%PDF")


def test_the_rank_curve_is_that_of_the_result(browser, broken):
    open_report(browser, broken.folder)
    curve = broken.stage("rank")["attacks"]["victim"]["curve"]
    most = broken.final()["profiling_traces"]
    want = {p["attack_traces"]: p["log2_rank"] for p in curve if p["profiling_traces"] == most}
    assert {round(10**x): y for x, (_, y, _) in browser.plotted("attack_traces")} == pytest.approx(want)


def test_keys_appear_only_on_request(browser, tmp_path):
    folder = run(tmp_path, simulated(victim={"key": KEY.upper()}), name=f"capture_{KEY}").folder
    assert KEY in (folder / "result.json").read_text()
    assert KEY not in (folder / "report.html").read_text().lower()
    with serving("report", folder, "--serve") as (link, _):
        for path in ["/?", "/data?", "/metrics?"]:
            status, body = fetch(link.replace("/?", path))
            assert status == 200 and KEY not in body.lower()
    sidestream("report", folder, "--show-keys")
    open_report(browser, folder)
    assert KEY in browser.text("[data-card=keys]")
    assert KEY in browser.text("[data-card=pipeline]").lower()


@pytest.mark.parametrize(
    ("stages", "headline", "words"),
    [
        (simulated(3), "did not recover the key", "does not show that the device is secure"),
        (
            simulated(pool={"sboxes": [0]}),
            "attacked part of the key was",
            "120 bits of the key were not attacked",
        ),
        (simulated(3, {"known_key": False}), "The key is unknown", "does not show that the device is secure"),
        (simulated(300, {"known_key": False}), "The key was recovered", "known plaintext"),
        (simulated(device={"leakage": "none"}), "read the notes", "does not show that the device is secure"),
        (
            simulated(30, {"gain": -2, "offset": 50}),
            "read the notes",
            "does not show that the device is secure",
        ),
    ],
    ids=["few-traces", "partial", "unknown-key", "verified-key", "no-leakage", "misfit"],
)
def test_no_verdict_reads_as_a_secure_device(browser, tmp_path, stages, headline, words):
    done = run(tmp_path, stages)
    open_report(browser, done.folder)
    assert headline in browser.text(".headline")
    assert words in browser.text(".words")
    for stage in done.result["stages"].values():
        assert all(note in browser.text(".verdict") for note in stage.get("notes", []))
    assert KEY not in (done.folder / "report.html").read_text()


def test_one_byte_does_not_hide_an_attack_on_the_whole_key(browser, tmp_path):
    stages = simulated(
        20,
        one={"type": "pooler", "inputs": ["victim"], "windows": WINDOWS, "sboxes": [0]},
        byte={"type": "attacker", "inputs": ["one", "profile"]},
        partial={"type": "ranker", "inputs": ["byte"]},
    )
    done = run(tmp_path, stages)
    assert done.final(ranker="partial")["log2_rank"] < done.final()["log2_rank"] < 64
    assert done.result["lowest"]["stage"] == "rank"
    open_report(browser, done.folder)
    assert browser.text(".headline") == "The key is within reach of a search"


def test_aes256_is_judged_by_its_lower_rank_and_says_what_the_groups_cover(browser, tmp_path):
    done = run(tmp_path, simulated(10, {"key": 2 * KEY}, rank={"callback": "attack"}), cipher="aes256")
    open_report(browser, done.folder)
    lowest = min(done.final()["log2_rank"], done.final()["joint"]["log2_rank"])
    assert float(browser.text(".figure sup")) == pytest.approx(lowest, abs=0.051)
    assert "the rank of the first 128 bits" in browser.text(".words")


@pytest.mark.parametrize("status", ["running", "interrupted", "failed"])
def test_an_unfinished_run_has_no_verdict(browser, broken, tmp_path, status):
    write_result(tmp_path, **{**broken.result, "status": status})
    sidestream("report", tmp_path)
    open_report(browser, tmp_path)
    assert "so there is no verdict" in browser.text(".headline")


def test_markup_in_names_and_paths_stays_text(browser, tmp_path):
    folder = tmp_path / MARKUP / "</script>"
    folder.mkdir(parents=True)
    random = np.random.default_rng(1)
    texts = random.integers(256, size=(200, 16), dtype=np.uint8)
    traces = WEIGHT[SBOX[texts ^ key_bytes()]] + random.normal(size=texts.shape)
    stages = {
        "set": {**ingest(folder, "set", traces, plaintexts=texts, key=KEY), "role": "profiling"},
        "leaks": {"type": "leakage", "inputs": ["set"], "tests": ["snr"]},
    }
    done = run(folder, stages, name=MARKUP)
    open_report(browser, done.folder)
    assert MARKUP in browser.driver.title
    assert f"{folder}/set.path.npy" in browser.text("[data-card=settings]")
    assert browser.text("[data-card=settings] td:last-child").split() == [
        file["checksum"] for file in done.stage("set")["files"]
    ]
    assert not browser.find("img")


def test_any_tables_and_curves_are_drawn_with_their_labels_as_text(browser, tmp_path):
    series = [{"label": MARKUP, "x": [1, 10], "y": [4, 2]}, {"label": "b", "x": [5], "y": [3]}]
    chart = {"title": MARKUP, "x": MARKUP, "y": MARKUP, "log_x": True, "series": series}
    table = {"columns": [MARKUP, "n"], "rows": [[MARKUP, 1234], [True, 0]]}
    section = {"title": MARKUP, "text": MARKUP, "table": table, "charts": [chart]}
    write_result(tmp_path, title=MARKUP, findings=[MARKUP], sections=[section])
    sidestream("report", tmp_path)
    open_report(browser, tmp_path)
    assert browser.text("main").count(MARKUP) == 10
    assert browser.text("td").split("\n") == [MARKUP, "1,234", "yes", "0"]
    assert [round(10 ** row[0]) for row in browser.plotted("chart 0")] == [1, 5, 10]
    assert not browser.find("img")


@pytest.mark.parametrize("samples", [100_000, 600_001])
def test_a_long_curve_keeps_its_peak_and_zooms_in(browser, tmp_path, samples):
    snr = np.random.default_rng(1).random((16, samples), np.float32) / 10
    peak = samples // 2 + 3
    snr[11, peak], snr[3, 5] = 2, np.nan
    (tmp_path / "leaks").mkdir()
    np.save(tmp_path / "leaks" / "snr.npy", snr)
    tests = {"set": {"snr": {"file": "snr.npy", "traces": 9, "leaks": True}}}
    write_result(tmp_path, stages={"leaks": {"type": "leakage", "tests": tests}})
    sidestream("report", tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 2e6
    open_report(browser, tmp_path)

    def drawn():
        return np.array([row for row in browser.plotted("leaks/snr.npy") if row[1] is not None])

    assert len(drawn()) < 3000 and drawn()[:, 1].max() == pytest.approx(2)
    for _ in range(2):
        plot = browser.find(".plot")[0]
        drag = (
            ActionChains(browser.driver, duration=0)
            .move_to_element_with_offset(plot, -20, 0)
            .click_and_hold()
        )
        drag.move_by_offset(30, 0).move_by_offset(30, 0).release().perform()
        browser.driver.execute_script(
            "const [plot, peak] = arguments, graph = plot.closest('.card').chart.graph;"
            "const half = (graph.xAxisRange()[1] - graph.xAxisRange()[0]) / 2;"
            "graph.updateOptions({dateWindow: [peak - half, peak + half]})",
            plot,
            peak,
        )
    x, y = drawn().T
    assert x[-1] - x[0] < samples / 100
    assert y.max() == pytest.approx(2)
    if samples == 100_000:
        assert y == pytest.approx(snr.max(axis=0)[x.astype(int)], abs=1e-4)
        assert set(np.diff(x)) == {1}
    ActionChains(browser.driver, duration=0).double_click(plot).perform()
    assert np.ptp(drawn()[:, 0]) > 0.99 * samples


def test_the_dashboard_follows_a_run_to_its_end(browser, tmp_path):
    stages = simulated()
    stages["clone"]["traces"] = 200_000
    pipeline = write_pipeline(tmp_path, stages)
    with serving("run", pipeline, "--out", tmp_path / "out", "--serve") as (link, process):
        process.send_signal(signal.SIGSTOP)  # or the run could end before the page is open
        try:
            browser.open(link)
            assert browser.text(".headline") == "The evaluation is under way"
        finally:
            process.send_signal(signal.SIGCONT)
        browser.wait(lambda: browser.text("#status") == "Complete")
        assert process.wait(30) == 0
    assert browser.text(".headline") == "The key was recovered"
    assert "200K traces" in browser.text(".graph")
    assert browser.ink("attack_traces") > 200
    assert all(url.startswith(link.split("?")[0]) for url in browser.requests())


def test_the_rank_of_a_live_capture_is_drawn_as_traces_arrive(browser, tmp_path):
    with tempfile.TemporaryDirectory() as sockets:
        victim = {"type": "ingest", "listen": f"{sockets}/victim", "key": KEY}
        stages = evaluation(CLONE.files(tmp_path, "clone"), victim, {"start": 0, "stride": 3, "length": 3})
        command = ["run", write_pipeline(tmp_path, stages), "--out", tmp_path / "out", "--serve"]
        with serving(*command) as (link, _):
            browser.open(link)
            with Client(victim["listen"]) as client:
                for end in [4, 8]:
                    client.push(VICTIM.traces[end - 4 : end], VICTIM.plaintexts[end - 4 : end])
                    client.flush()
                    browser.wait(lambda end=end: f"and {end} attack traces" in browser.text(".words"))
                assert {4, 8} <= {round(10 ** row[0]) for row in browser.plotted("attack_traces")}
                assert "backlog" in browser.text(".graph")
                assert browser.console() == []
                browser.open("about:blank")


def test_an_open_page_takes_new_data_and_keeps_its_zoom(browser, tmp_path):
    def publish(height):
        np.save(tmp_path / "next.npy", np.full((2, 1000), height, np.float32))
        (tmp_path / "next.npy").rename(tmp_path / "leaks" / "snr.npy")

    (tmp_path / "leaks").mkdir()
    publish(1)
    write_result(
        tmp_path, stages={"leaks": {"type": "leakage", "tests": {"set": {"snr": {"file": "snr.npy"}}}}}
    )
    with serving("report", tmp_path, "--serve") as (link, _):
        browser.open(link)
        zoom = "arguments[0].closest('.card').chart.graph.updateOptions({dateWindow: [400, 410]})"
        browser.driver.execute_script(zoom, browser.find(".plot")[0])
        publish(2)
        browser.wait(lambda: browser.plotted("leaks/snr.npy")[1][1] == 2)
        assert [x for x, y, _ in browser.plotted("leaks/snr.npy") if y] == list(range(400, 411))
        assert browser.console() == []
        browser.open("about:blank")


def test_the_dashboard_needs_its_token_and_only_reads(broken):
    with serving("report", broken.folder, "--serve") as (link, _):
        site, token = re.fullmatch(r"(http://127\.0\.0\.1:\d+)/\?token=([0-9a-f]{32})", link).groups()
        for path in ["/", "/data", "/metrics", "/?token=", f"/?token={token[:-1]}", f"/?token={token[:-1]}x"]:
            assert fetch(site + path)[0] == 403
        assert fetch(link, method="POST")[0] == 405
        for path in ["/pipeline.yaml", "/result.json", "/../pipeline.yaml"]:
            assert fetch(f"{site}{path}?token={token}")[0] == 404
        busy = sidestream("report", broken.folder, "--serve", site.split("//")[1], status=2)
        assert "Address already in use" in busy.stderr


def test_prometheus_reads_the_rank_with_a_token_of_its_own(broken):
    token = "a-token-for-prometheus"
    with serving("report", broken.folder, "--serve", SIDESTREAM_TOKEN=token) as (link, _):
        status, text = fetch(link.split("?")[0] + "metrics", headers={"Authorization": f"Bearer {token}"})
    assert status == 200
    metrics = {name: float(value) for name, value in re.findall(r"^(sidestream_\S+) (\S+)$", text, re.M)}
    assert metrics['sidestream_status{status="complete"}'] == 1
    assert metrics['sidestream_rank_log2{stage="rank",attack="victim"}'] == broken.final()["log2_rank"]
    assert metrics['sidestream_rank_attack_traces{stage="rank",attack="victim"}'] == 300
    assert metrics['sidestream_stage_restarts_total{stage="profile"}'] == 0


def test_a_wrong_folder_or_address_is_refused(tmp_path):
    assert "no readable result.json" in sidestream("report", tmp_path, status=2).stderr
    assert "port up to 65535" in sidestream("report", tmp_path, "--serve", "70000", status=2).stderr
