"""What is installed, and what is generated from the option tables."""

import json
import re
import subprocess

import jsonschema
import pytest
import yaml
from support import BINARY, BUILD, ROOT, sidestream, simulated

COMMANDS = re.findall(r"^  (\w+) ", sidestream("--help").stdout, re.M)


def flags_of(command):
    return re.findall(r"^  (--[\w-]+)", sidestream(command, "--help").stdout, re.M)


def test_the_reference_in_the_docs_is_current():
    assert (ROOT / "docs/reference.md").read_text() == sidestream("stages", "--markdown").stdout, (
        "run: make docs"
    )


def test_an_installed_copy_works_outside_the_checkout(tmp_path):
    make = [
        "make",
        "-C",
        ROOT,
        f"BUILD={BUILD}",
        f"--old-file={BINARY}",
        f"DESTDIR={tmp_path}/root",
        "PREFIX=/opt/x",
    ]
    subprocess.run([*make, "install-files"], check=True, capture_output=True)
    prefix = tmp_path / "root/opt/x"
    for arguments in (["init"], ["run", "pipeline.yaml"]):
        subprocess.run([prefix / "bin/sidestream", *arguments], check=True, capture_output=True, cwd=tmp_path)
    assert json.loads((tmp_path / "runs/pipeline/result.json").read_text())["lowest"]
    assert (prefix / "share/man/man1/sidestream.1").read_text().startswith(".TH")
    subprocess.run([*make, "uninstall"], check=True, capture_output=True)
    assert [path for path in prefix.rglob("*") if path.is_file()] == []


def test_the_man_page_has_every_command_and_flag():
    page = sidestream("generate", "man").stdout.replace("\\-", "-")
    assert "run" in COMMANDS
    for command in COMMANDS:
        section = page.split(f'.SS "{command} ')[1].split(".SS")[0]
        assert all(flag in section for flag in flags_of(command))


@pytest.mark.parametrize(
    "words, offered",
    [
        (["va"], ["validate"]),
        (["run", "p.yaml", "--f"], ["--fresh"]),
        (["rank", "--method", "h"], ["histogram"]),
        (["run", "pipe"], []),  # left to the shell, which offers files
    ],
)
def test_bash_completes_commands_flags_and_choices(words, offered):
    script = sidestream("generate", "bash").stdout + (
        'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
        '_sidestream "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
    )
    done = subprocess.run(
        ["bash", "-c", script, "bash", "sidestream", *words], capture_output=True, text=True
    )
    assert done.stdout.split() == offered and not done.stderr


@pytest.fixture(scope="module")
def schema():
    content = json.loads(sidestream("generate", "schema").stdout)
    jsonschema.Draft7Validator.check_schema(content)
    return jsonschema.Draft7Validator(content)


@pytest.mark.parametrize(
    "path", [ROOT / "pipeline.yaml", *sorted(ROOT.glob("examples/**/*.yaml"))], ids=lambda p: p.stem
)
def test_every_example_is_valid_and_fits_the_schema(schema, path):
    sidestream("validate", path)
    schema.validate(yaml.safe_load(path.read_text()))


@pytest.mark.parametrize(
    "change",
    [
        {"pool": {"type": "poler"}},
        {"pool": {"windws": 1}},
        {"clone": {"traces": -1}},
        {"profile": {"pois": "some"}},
    ],
)
def test_the_schema_catches_mistakes(schema, change):
    assert schema.is_valid({"stages": simulated()}) and not schema.is_valid({"stages": simulated(**change)})
