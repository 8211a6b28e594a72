"""The generated batch script on a real Slurm: a controller and two nodes, in a network namespace that has
nothing but loopback."""

import os
import secrets
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from cluster_support import assert_same_as_one_machine, command, long_pipeline, profiled
from support import sidestream, wait_until, write_pipeline

CONFIGURATION = """\
ClusterName=sidestream
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/controller
SlurmdSpoolDir={home}/%n
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/%n.pid
SlurmctldLogFile={home}/controller.log
SlurmdLogFile={home}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port=6821 CPUs=2
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.2 Port=6822 CPUs=2
PartitionName=all Nodes=n1,n2 Default=YES State=UP
"""


@pytest.fixture
def slurm(monkeypatch):
    """Gives a function that runs a command on the cluster."""
    namespace = f"sidestream-{os.getpid()}-slurm"
    inside = ["ip", "netns", "exec", namespace]
    with ExitStack() as stack:

        def start(*words):
            daemon = stack.enter_context(subprocess.Popen([*inside, *map(str, words)]))
            stack.callback(daemon.terminate)

        def on_cluster(*words, **options):
            return command(*inside, *words, **options).strip()

        def cancel_jobs():
            on_cluster("scancel", "--user=root")
            wait_until(lambda: not on_cluster("squeue", "--noheader"))

        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        command("ip", "netns", "add", namespace)
        stack.callback(command, "ip", "netns", "delete", namespace)
        on_cluster("ip", "link", "set", "lo", "up")
        # Slurm looks addresses up with AI_ADDRCONFIG, which wants one besides 127.0.0.1.
        on_cluster("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        host = socket.gethostname().split(".")[0]
        (home / "slurm.conf").write_text(CONFIGURATION.format(home=home, host=host))
        # No control group is used. Naming the older plugin keeps slurmd from looking for systemd.
        (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        home.chmod(0o711)
        (home / "munge.key").touch(0o600)
        (home / "munge.key").write_bytes(secrets.token_bytes(128))
        files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={home}/munge.socket", *files)
        wait_until((home / "munge.socket").exists)
        start("slurmctld", "-D")
        for node in ("n1", "n2"):
            (home / node).mkdir()
            start("slurmd", "-D", "-N", node)
        wait_until(lambda: on_cluster("sinfo", "--noheader", "--format=%D %T") == "2 idle")
        stack.callback(cancel_jobs)
        yield on_cluster


def test_the_script_gives_the_one_machine_result_through_a_killed_stage(slurm, tmp_path, monkeypatch):
    folder = tmp_path / "it's a $folder"
    stages, out = long_pipeline(profile={"host": "n2"}), folder / "runs" / "pipeline"
    sidestream("deploy", "slurm", write_pipeline(tmp_path, stages), "--out", folder)
    monkeypatch.setenv("SIDESTREAM_STATE", str(tmp_path / "state"))
    job = slurm("sbatch", "--parsable", "pipeline.sbatch", cwd=folder)
    wait_until(lambda: profiled(out) > 0)

    steps = {
        name: (node, step)
        for name, node, step in map(str.split, slurm("squeue", "-hs", "--format=%j %N %i").splitlines())
    }
    assert steps["profile"][0] == "n2"
    assert {node for node, _ in steps.values()} == {"n1", "n2"}
    slurm("scancel", f"--signal={signal.SIGKILL:d}", steps["profile"][1])

    wait_until(lambda: not slurm("squeue", "--noheader"), seconds=120)
    assert "JobState=COMPLETED" in slurm("scontrol", "show", "job", job)
    result = assert_same_as_one_machine(out, stages, tmp_path)
    assert result["stages"]["profile"]["restarts"] == 1
