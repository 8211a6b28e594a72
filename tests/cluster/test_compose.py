"""The services of a generated Compose file, run without Docker: each has the image's files, its user, its
mounts, its command and a network namespace of its own, joined to the others by a bridge in one more."""

import os
import shlex
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from cluster_support import PROFILING_TRACES, assert_same_as_one_machine, command, long_pipeline, profiled
from live_support import CLONE, VICTIM, WINDOWS
from sidestream import Client
from support import BINARY, ROOT, evaluation, sidestream, wait_until, write_pipeline


class Engine:
    def __init__(self, folder):
        self.folder = folder
        self.switch = f"sidestream-{os.getpid()}"
        self.namespaces, self.processes = [], {}

    def deploy(self, stages):
        sidestream("deploy", "compose", write_pipeline(self.folder, stages), "--out", self.folder)
        self.file = yaml.safe_load(command("docker-compose", "config", cwd=self.folder).replace("$$", "$"))
        self.addresses = {name: f"10.213.0.{i + 1}" for i, name in enumerate(self.file["services"])}
        command(ROOT / "scripts" / "image-root", BINARY, self.folder / "image")
        self.add_namespace(self.switch)
        self.ip("link", "add", "bridge0", "up", "type", "bridge")
        for name in self.addresses:
            self.add_host(name)

    def ip(self, *words, service=None):
        command("ip", "-n", f"{self.switch}-{service}" if service else self.switch, *words)

    def add_namespace(self, name):
        command("ip", "netns", "add", name)
        self.namespaces.append(name)

    def add_host(self, name):
        self.add_namespace(f"{self.switch}-{name}")
        self.ip("link", "add", f"to-{name}", "type", "veth", "peer", "eth0", "netns", f"{self.switch}-{name}")
        self.ip("link", "set", f"to-{name}", "master", "bridge0", "up")
        self.ip("address", "add", f"{self.addresses[name]}/24", "dev", "eth0", service=name)
        for device in ("eth0", "lo"):
            self.ip("link", "set", device, "up", service=name)
        root = self.folder / "roots" / name
        root.parent.mkdir(exist_ok=True)
        command("cp", "-al", self.folder / "image", root)  # its /state stands for the named volume
        (root / "etc").mkdir()
        (root / "etc" / "hosts").write_text("".join(f"{ip} {host}\n" for host, ip in self.addresses.items()))

    def mounts(self, service):
        for secret in service["secrets"]:
            yield self.file["secrets"][secret["source"]]["file"], f"/run/secrets/{secret['source']}", "ro"
        for volume in service["volumes"]:
            if isinstance(volume, dict):
                yield volume["source"], volume["target"], "ro" if volume.get("read_only") else "rw"

    def inside(self, name, words):
        service, root = self.file["services"][name], self.folder / "roots" / name
        steps = []
        for source, target, mode in self.mounts(service):
            point = Path(f"{root}{target}")
            point.parent.mkdir(parents=True, exist_ok=True)
            point.mkdir(exist_ok=True) if Path(source).is_dir() else point.touch()
            steps.append(["mount", "--bind", "-o", mode, source, str(point)])
        steps.append(["exec", "chroot", f"--userspec={service['user']}", str(root), *words])
        script = " && ".join(map(shlex.join, steps))
        return ["ip", "netns", "exec", f"{self.switch}-{name}", "unshare", "--mount", "sh", "-c", script]

    def start(self, name):
        words = ["/usr/bin/sidestream", *self.file["services"][name]["command"]]
        self.processes[name] = subprocess.Popen(self.inside(name, words))

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def healthy(self, name):
        check = self.file["services"][name]["healthcheck"]["test"][1:]
        return subprocess.run(self.inside(name, check), capture_output=True).returncode == 0

    def wait(self):
        statuses = {name: process.wait(120) for name, process in self.processes.items()}
        assert statuses == dict.fromkeys(self.addresses, 0)

    def remove(self):
        for name in self.processes:
            self.kill(name)
        for name in self.namespaces:
            command("ip", "netns", "delete", name)


@pytest.fixture
def engine(tmp_path):
    engine = Engine(tmp_path)
    yield engine
    engine.remove()


def test_compose_accepts_the_committed_file():
    services = command("docker-compose", "config", "--services", cwd=ROOT).split()
    assert set(services) == {"collector", *yaml.safe_load((ROOT / "pipeline.yaml").read_text())["stages"]}


def test_a_partition_and_restarts_leave_the_result_unchanged(engine, tmp_path):
    stages, out = long_pipeline(), tmp_path / "runs" / "pipeline"
    engine.deploy(stages)
    assert not engine.healthy("rank")
    for name in reversed(engine.addresses):
        engine.start(name)
    wait_until(lambda: profiled(out) > 10_000)

    engine.ip("link", "set", "to-clone", "nomaster")  # packets vanish, and neither end is told
    assert engine.healthy("rank")
    time.sleep(3)
    stalled = profiled(out)
    time.sleep(17)  # longer than TCP is allowed to retry
    assert profiled(out) == stalled < PROFILING_TRACES
    engine.ip("link", "set", "to-clone", "master", "bridge0")

    wait_until(lambda: profiled(out) > stalled + 50_000)
    for name in ("profile", "clone-1", "collector"):
        engine.kill(name)
    assert profiled(out) < PROFILING_TRACES
    for name in ("profile", "clone-1", "collector"):
        engine.start(name)
    engine.wait()
    assert_same_as_one_machine(out, stages, tmp_path)


def test_files_pushes_and_stop_reach_the_containers(engine, tmp_path):
    data, sockets = tmp_path / "data $HOME 'x'", tmp_path / "s"
    for folder in (data, sockets):
        folder.mkdir()
        folder.chmod(0o777)
    clone = CLONE.files(data, "clone")
    engine.deploy(evaluation(clone, {"type": "ingest", "listen": sockets / "victim"}, WINDOWS))
    for name in engine.addresses:
        engine.start(name)
    with Client(sockets / "victim", timeout=30) as client:
        client.push(*VICTIM[:])
    out = tmp_path / "runs" / "pipeline"
    wait_until(lambda: profiled(out))
    sidestream("stop", out)
    engine.wait()
    assert_same_as_one_machine(out, evaluation(clone, VICTIM.files(data, "victim"), WINDOWS), tmp_path)
