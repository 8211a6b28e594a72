"""The files for Compose and Slurm. tests/cluster runs them."""

import subprocess

import pytest
import yaml
from live_support import VICTIM
from support import KEY, ROOT, sidestream, write_pipeline


def test_the_committed_compose_file_is_current_and_holds_no_secret(tmp_path):
    """If not, run `sidestream deploy compose pipeline.yaml`."""
    sidestream("deploy", "compose", ROOT / "pipeline.yaml", "--out", tmp_path)
    assert (tmp_path / "docker-compose.yml").read_text() == (ROOT / "docker-compose.yml").read_text()
    secrets = tmp_path / "sidestream-secrets"
    assert all(path.stat().st_mode & 0o077 == 0 for path in [secrets, *secrets.iterdir()])
    assert (secrets / ".gitignore").read_text() == "*\n"
    key = (secrets / "cluster.key").read_text()
    sidestream("deploy", "compose", ROOT / "pipeline.yaml", "--out", tmp_path)
    assert (secrets / "cluster.key").read_text() == key


def test_services_get_their_inputs_host_and_port_but_no_key(lab):
    data = lab.folder / 'a "$b" #c'
    data.mkdir()
    victim = {"type": "ingest", "listen": "tcp://0.0.0.0:5555", "listen_keys": "listener.key", "key": KEY}
    stages = lab.stages(victim, {**VICTIM.files(data, "clone"), "replicas": 2, "host": "store"})
    for engine in ("compose", "slurm"):
        sidestream("deploy", engine, write_pipeline(lab.folder, stages), "--out", data)
    text, script = (data / "docker-compose.yml").read_text(), (data / "pipeline.sbatch").read_text()
    assert KEY not in text + script

    services = yaml.safe_load(text)["services"]
    assert set(services) == {*stages, "clone-1", "collector"}
    escaped = str(data).replace("$", "$$")
    mount = {"type": "bind", "source": escaped, "target": escaped, "read_only": True}
    assert services["clone-1"]["volumes"] == ["clone-1-state:/state", mount]
    assert services["clone-1"]["deploy"]["placement"] == {"constraints": ["node.hostname == store"]}
    assert services["victim"]["ports"] == ["5555:5555"]
    assert services["victim"]["volumes"][1]["source"] == str(lab.folder / "listener.key")
    assert services["rank"]["volumes"] == ["rank-state:/state"]

    assert "#SBATCH --nodelist=store\n" in script
    assignment = next(line for line in script.splitlines() if line.startswith("out="))
    assert (
        subprocess.check_output(["bash", "-c", f'{assignment}; echo "$out"'], text=True)
        == f"{data}/runs/pipeline\n"
    )


@pytest.mark.parametrize("name", ["collector", "Rank", "7"])
def test_a_stage_that_cannot_be_a_service_is_refused(lab, name):
    stages = lab.stages(lab.listener(), **{name: {"type": "ranker", "inputs": ["attack"]}})
    said = sidestream("deploy", "compose", write_pipeline(lab.folder, stages), "--out", lab.folder, status=2)
    assert "rename the stage" in said.stderr


def test_somebody_elses_compose_file_is_kept(tmp_path):
    (tmp_path / "docker-compose.yml").write_text("mine")
    sidestream("deploy", "compose", ROOT / "pipeline.yaml", "--out", tmp_path, status=2)
    assert (tmp_path / "docker-compose.yml").read_text() == "mine"
