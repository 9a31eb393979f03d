"""The manual's links, paths and commands are real."""

import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from reconciler.cli.main import main
from reconciler.model.flags import parse_command_line

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:\$ )?(?:\S*/)?(?:tidepool|python -m reconciler) (.+)")
USERS_FILES = {
    "Pulumi.prod.yaml": "saved/Pulumi.small.yaml",
    **dict.fromkeys(("cluster.json", "nodes.yaml", "pods.yaml"), "saved/cluster.yaml"),
}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return FENCED.sub("", page.read_text())


def in_backticks(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    lines = "\n".join(FENCED.findall(page.read_text())).replace("\\\n", "").splitlines()
    for text in (*lines, *in_backticks(page)):
        if found := COMMAND.fullmatch(text):
            words = shlex.split(re.sub(r"[][]", "", found[1]), comments=True)
            yield tuple(word for word in words if word not in ("FLAGS", "..."))


COMMANDS = sorted({words for page in PAGES for words in commands(page)})


def is_left_to_run(words):
    """tests/simulation runs the walk-through and all that is in examples/. `--stack` alone only names the mode."""
    covered = ("--stack", "-o", "json")
    return words[0] == "simulate" and any(w not in covered and not w.startswith("examples/") for w in words[1:])


@every_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!\w+:)([^)"]+)', prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


@every_page
def test_paths_in_the_repository_exist(page):
    """A page may leave out `reconciler/`."""
    roots = (ROOT, ROOT / "reconciler")
    folders = {path.name for root in roots for path in root.iterdir() if path.is_dir()} - {".venv", ".git"}
    words = (word for span in (*in_backticks(page), *map(" ".join, commands(page))) for word in span.split())
    paths = {word for word in words if "/" in word and word.split("/")[0] in folders and "NAME" not in word}
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_a_command_parses(words):
    command, words = main, list(words)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command = command.get_command(click.Context(command), words.pop(0))
        assert command
    flags = words if command is main else []
    if command is not main and words:
        with suppress(click.MissingParameter, click.BadOptionUsage):  # Prose names a command without its values.
            given = command.make_context("tidepool", words).params.get("flags", ())
            flags = [word for word in given if word.startswith("-")]
    parse_command_line([flag for flag in flags if flag not in ("--help", "--version")])


@pytest.mark.parametrize("words", list(filter(is_left_to_run, COMMANDS)), ids=" ".join)
def test_a_command_that_needs_no_cluster_runs(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for name, stand_in in USERS_FILES.items():
        shutil.copy(ROOT / "examples" / stand_in, name)
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    if "--chart" in words:
        assert Path(words[words.index("--chart") + 1]).stat().st_size
