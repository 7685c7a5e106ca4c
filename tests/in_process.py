"""Run the command without starting a process, for tests that call it hundreds of times."""

from typing import NamedTuple

from click.testing import CliRunner

from loopfix.frontends import cli


class Result(NamedTuple):
    exit_code: int
    stdout: str
    output: str  # both streams


def loopfix(*arguments: str) -> Result:
    """Check the working directory. An error is raised here, not turned into exit status 2."""
    result = CliRunner().invoke(
        cli.loopfix, ["--no-cache", *arguments], standalone_mode=False, catch_exceptions=False
    )
    return Result(result.return_value, result.stdout, result.output)
