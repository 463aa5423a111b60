"""The manual's links lead somewhere, and its commands take the options that it shows."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from recsweep.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"^(?:\$ )?(?:recsweep|python -m platform\.(?=tune)) ?(.*)", re.MULTILINE)
OWN_FILE = re.compile(r"[` ]((?:algos|benchmarks|envs|platform|tests|tune_configs)/[\w./-]+)[` \n]")

pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def find_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_and_named_files_exist(page):
    missing = [name for name in OWN_FILE.findall(page.read_text()) if not (ROOT / name).exists()]
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in find_anchors(target)):
            missing.append(f"{name}#{anchor}")
    assert missing == []


def test_commands_parse(page):
    commands = typer.main.get_command(app).commands
    blocks = re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text(), re.DOTALL)
    for line in COMMAND.findall("".join(blocks).replace("\\\n", " ")):
        name, *arguments = shlex.split(line, comments=True)
        commands[name].make_context(name, arguments)
