"""In every command, a repeated option accumulates or is refused."""

import subprocess
import sys

import pytest
import typer
from typer.core import TyperOption

from recsweep import InputError
from recsweep.cli.app import app, main
from recsweep.cli.options import parse_assignments, parse_reading, split_assignments

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_accumulates_or_is_refused(name):
    command = COMMANDS[name]
    options = [option for option in command.params if isinstance(option, TyperOption)]
    assert options
    for option in options:
        first, second = option.opts[0], (option.secondary_opts or option.opts)[-1]
        arguments = [first, second] if option.is_flag else [first, "1", second, "2"]
        if option.multiple:
            context = command.make_context(name, arguments, resilient_parsing=True)
            assert list(map(str, context.params[option.name])) == ["1", "2"]
        else:
            with pytest.raises(InputError, match=f"{first}.* is given 2 times"):
                command.make_context(name, arguments)


@pytest.mark.parametrize(
    "line", ["fit ease --data=demo --out m --data demo", "similar m -k5 --all -k 6"]
)
def test_a_repeat_in_another_syntax_is_refused(line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as exit_info:
        main(line.split())
    assert exit_info.value.code == 2 and "is given 2 times" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_the_module_entry_point_refuses_a_repeat():
    command = [sys.executable, "-m", "platform.tune", "--dry-run", "--seeds", "1", "--seeds", "2"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2 and "--seeds is given 2 times" in result.stderr


def test_a_repeated_single_valued_key_is_refused():
    with pytest.raises(InputError, match="--set epochs is given twice, as '1' and as '2'"):
        parse_assignments(["epochs=1", "beta=1", "epochs=2"])
    with pytest.raises(InputError, match="--read-items title is given twice"):
        parse_reading(["title=1", "title=2"], "--read-items")
    with pytest.raises(InputError, match="--data demo is given twice"):
        split_assignments("--data", ["demo=a.csv", "demo=b.csv"])


def test_repeated_list_keys_accumulate():
    for key in ("where", "leave_out"):
        assert parse_reading([f"{key}=a,b", f"{key}=c"]) == {key: ["a,b", "c"]}
    for key in ("keep", "fill_down", "features"):
        assert parse_reading([f"{key}=a,b", f"{key}=c"]) == {key: "a,b,c"}
