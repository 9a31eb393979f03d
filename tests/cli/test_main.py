import subprocess
import sys

import pytest
from click.testing import CliRunner

from reconciler.cli.main import COMMANDS, main
from reconciler.model.flags import FLAGS

MISTAKES = {
    "--scan-intervall=5s": "did you mean --scan-interval?",
    "--max-nodes-total=many": "--max-nodes-total must be a whole number",
    "simulat": "give simulate",
    "--context=prod status": "put the command before its flags: tidepool status",
    "-n shop explain pod web": "tidepool explain",
    "": "no groups to manage",
    "--nodes=web": "MIN:MAX:NAME",
}

HEAVY = {"numpy", "boto3", "kubernetes", "rich", "yaml", "prometheus_client"}


@pytest.mark.parametrize(("line", "advice"), MISTAKES.items(), ids=list(MISTAKES))
def test_a_mistake_gets_one_line_and_status_2(line, advice):
    result = CliRunner().invoke(main, line.split())
    [message] = result.output.splitlines()
    assert result.exit_code == 2
    assert advice in message


def help_and_imports(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "reconciler", *arguments, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return result.stdout, {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_help_gives_every_command_and_flag_without_loading_a_heavy_library():
    text, loaded = help_and_imports("--v=4")
    assert "click" in loaded
    assert not loaded & HEAVY
    for name in [*COMMANDS, *(f"--{flag.name}" for flag in FLAGS.values())]:
        assert f"  {name}" in text


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_loads_no_heavy_library_either(name):
    assert not help_and_imports(name)[1] & HEAVY
