"""Every command's help, which an old Typer cannot print beside a new Click."""

import pytest
import typer
from typer.testing import CliRunner

from quatorze.cli import app


@pytest.mark.parametrize("command", ["", *typer.main.get_command(app).commands])
def test_the_help_prints(command):
    result = CliRunner().invoke(app, [*command.split(), "--help"], catch_exceptions=False)
    assert result.exit_code == 0 and result.stdout.startswith("Usage:")
