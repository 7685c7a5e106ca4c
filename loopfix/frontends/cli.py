"""The command's options, and the one place where an error becomes a line and an exit status."""

from __future__ import annotations

import gc
import os
import signal
import sys
from typing import Any, NoReturn

import click

from loopfix.core.catalog import RULES
from loopfix.core.errors import LoopfixError, describe
from loopfix.core.version import __version__
from loopfix.frontends.command import Call, execute
from loopfix.frontends.terminal import emit, say
from loopfix.project.config import KEYS, MODES, STRATEGIES, Configuration
from loopfix.report import FORMATS

# Only for shell completion: paths are checked where they are used.
PATH = click.Path(readable=False)
# Its shells expand nothing. click would expand every argument, the patterns of --exclude included.
WINDOWS = os.name == "nt"


class Terminated(BaseException):
    """A signal asks the run to end. Unwinding undoes a half-made write and stops the workers."""

    def __init__(self, number: int) -> None:
        self.number = number


def _complete_rules(_context: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    done, comma, last = typed.rpartition(",")
    words = [*RULES, *(rule.name for rule in RULES.values())]
    return [done + comma + word for word in words if word.startswith(last)]


def _split(_context: click.Context, _option: click.Parameter, values: Any) -> list[str] | None:
    words = [word.strip() for value in values for word in value.split(",") if word.strip()]
    return words if values else None


def _expand(_context: object, _option: object, path: str | None) -> str | None:
    return os.path.expandvars(os.path.expanduser(path)) if WINDOWS and path else path


def _expand_all(context: object, option: object, paths: tuple[str, ...]) -> tuple[str, ...]:
    if not WINDOWS:
        return paths
    from glob import glob

    patterns = (_expand(context, option, path) or path for path in paths)
    return tuple(
        path
        for each in patterns
        for path in ([each] if os.path.lexists(each) else glob(each, recursive=True) or [each])
    )


RULE_LIST: dict[str, Any] = {
    "metavar": "CODES",
    "multiple": True,
    "callback": _split,
    "shell_complete": _complete_rules,
}
FILE: dict[str, Any] = {"metavar": "FILE", "type": PATH, "callback": _expand}


@click.command(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 if nothing is found or all of it is fixed, 1 if findings remain or "
    "--diff has a diff, 2 on an error.",
)
@click.argument("paths", nargs=-1, type=PATH, callback=_expand_all)
@click.option("--apply", "--fix", "apply", is_flag=True, help="Make the safe fixes.")
@click.option("--diff", is_flag=True, help="Print the fixes as a patch, and write nothing.")
@click.option(
    "--unsafe-fixes/--no-unsafe-fixes",
    default=None,
    help="Include fixes that may change what the program does.",
)
@click.option("--strategy", type=click.Choice(STRATEGIES), help="How to mend a variable.")
@click.option("--mode", type=click.Choice(MODES), help="How the loops are run.")
@click.option("--select", **RULE_LIST, help="Only these rules: codes, prefixes, names or ALL.")
@click.option("--extend-select", **RULE_LIST, help="These rules too.")
@click.option("--ignore", **RULE_LIST, help="Not these rules.")
@click.option(
    "--format",
    "--output-format",
    "format",
    type=click.Choice(FORMATS),
    default="full",
    help="The form of the report.",
)
@click.option("-o", "--output-file", **FILE, help="Write the report or the patch to a file.")
@click.option("--config", **FILE, help="Use this file, not the nearest pyproject.toml.")
@click.option(
    "--exclude", metavar="GLOB", multiple=True, callback=_split, help="Skip these paths too."
)
@click.option("--force-exclude", is_flag=True, help="Skip excluded files even when they are named.")
@click.option(
    "--stdin-filename",
    metavar="NAME",
    type=PATH,
    callback=_expand,
    help="The path of standard input.",
)
@click.option("--baseline", **FILE, help="Report only findings that this file does not list.")
@click.option("--write-baseline", **FILE, help="Record today's findings in this file.")
@click.option("--exit-zero", is_flag=True, help="Exit with 0 even if findings remain.")
@click.option("--statistics", is_flag=True, help="Count the findings of each rule.")
@click.option(
    "--explain",
    metavar="CODE|NAME|ERROR-TEXT",
    shell_complete=_complete_rules,
    help="Show a rule, or the rules behind an error that TensorFlow printed.",
)
@click.option("--list-rules", is_flag=True, help="List the rules.")
@click.option("-j", "--jobs", metavar="N", type=click.IntRange(1), help="Trace in N processes.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("-v", "--verbose", is_flag=True, help="List each loop, its mode, and why.")
@click.version_option(__version__, "-V", "--version", message="loopfix %(version)s")
def loopfix(explain: str | None, list_rules: bool, config: str | None, **flags: Any) -> int:
    """Find and mend mistakes in TensorFlow graph loops.

    PATHS are Python files, notebooks or folders. No path means ".", and "-" means standard input.
    """
    if explain is not None or list_rules:
        from loopfix.frontends import explain as pages

        if explain == "-":
            explain = sys.stdin.buffer.read().decode(errors="replace")
        # An error that was pasted without quotes arrives as paths.
        query = " ".join([explain or "", *flags["paths"]])
        emit(pages.rule_list() if list_rules else pages.explain(query), sys.stdout)
        return 0
    # For hands that are used to `ruff check`.
    if flags["paths"][:1] == ("check",) and not os.path.lexists("check"):
        flags["paths"] = flags["paths"][1:]
    settings = {key: flags.pop(key.replace("-", "_"), None) for key in KEYS}
    return execute(Call(**flags), Configuration(settings, config, verbose=flags["verbose"]))


def main() -> NoReturn:
    # Syntax trees are many long-lived objects, which the collector would walk again and again.
    gc.set_threshold(300_000, 5)
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has its way
            signal.signal(number, _terminate)
    try:
        status = _status()
    except Terminated as ending:
        signal.raise_signal(ending.number)  # so that the caller sees what ended the run
        raise
    gc.freeze()  # spares the walk at exit, a tenth of a short run
    sys.exit(status)


def _terminate(number: int, _frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)
    raise Terminated(number)


def _status() -> int:
    try:
        return int(
            loopfix.main(prog_name="loopfix", standalone_mode=False, windows_expand_args=False)
        )
    except click.Abort:
        return 130
    except click.ClickException as error:
        problem = error.format_message()
    except LoopfixError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except Exception as error:
        problem = f"internal error: {describe(error)}"
    say(f"loopfix: error: {problem}")
    return 2
