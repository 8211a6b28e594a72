"""The quickest experiment of `make reproduce`, from the pipeline to the report."""

import json
import subprocess
import sys

from support import ROOT


def test_two_byte_key_is_reported_beside_the_published_figures(tmp_path):
    command = [sys.executable, "-m", "reproduce", "toy", "--out", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    first = (tmp_path / "papers.md").read_text()
    rows = json.loads((tmp_path / "result.json").read_text())["sections"][0]["table"]["rows"]
    assert [row[3] for row in rows] == ["yes"] * 4, rows
    assert f"| Rank by exhaustive count | 2^12.40 | {rows[0][2]} | yes |" in first
    assert rows[0][2] in (tmp_path / "report.html").read_text()

    scores = next(tmp_path.glob("runs/*/attack/victim.scores.npy"))
    marker = scores.parents[1] / "state" / "marker"
    marker.touch()
    subprocess.run(command, cwd=ROOT, check=True)
    assert marker.exists(), "the finished run was discarded"
    assert (tmp_path / "papers.md").read_text() == first
