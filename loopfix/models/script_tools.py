"""The libraries that scripts are built with: command lines, settings and progress bars."""

from __future__ import annotations

from loopfix.facts.arguments import Arguments, unseen_arguments
from loopfix.facts.queries import is_none
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role
from loopfix.facts.values import (
    NONE,
    Class,
    Const,
    Decorated,
    Function,
    Holder,
    Partial,
    Symbol,
    Value,
)
from loopfix.models import python
from loopfix.models.tracer import Model, Tracer
from loopfix.specs.names import under

_TYPE_CHECKERS = """typeguard.typechecked beartype.beartype jaxtyping.jaxtyped
    check_shapes.check_shapes check_shapes.inherit_check_shapes typing.final typing.override
    typing_extensions.final typing_extensions.override overrides.overrides""".split()
_LAUNCHERS = ("tf.app.run", "tf.python.platform.app.run", "absl.app.run", "fire.Fire", "typer.run")
_COMMANDS = under("click.", "command option argument pass_context version_option") | {"hydra.main"}
_BARS = [f"tqdm.{part}" for part in ("", "auto.", "autonotebook.", "notebook.")]


def _launch(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    """The script goes on in its main function, which TensorFlow finds by that name."""
    main = args.positional[0] if args.positional else args.keywords.get("main")
    if is_none(main) and symbol.is_tensorflow:
        main = t.force(t.ctx.activation.scope.module.slots.get("main", NONE))
    if not isinstance(main, (Function, Partial, Decorated)):
        return None
    with t.notes.call("parse flags", args.site, {}, Role.EFFECT):
        t.notes.writes([Shared.OBJECTS])
    t.call(main, unseen_arguments(args.site))
    return NONE


def _command(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    """The command line gives its arguments."""
    subject = args.positional[0] if args.positional else NONE
    is_given = isinstance(subject, (Function, Decorated))
    return Decorated("configured", subject, args.site) if is_given else Partial(symbol, ())


def _configurable(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    """Settings from elsewhere may give any argument that a call leaves out."""
    subject = args.positional[0] if args.positional else NONE
    if isinstance(subject, Const):
        return Partial(symbol, ())
    return subject if isinstance(subject, Holder) else Decorated("configured", subject, args.site)


def _type_checker(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    """A decorator that only checks arguments, written with options or without."""
    subject = args.positional[0] if args.positional else NONE
    return subject if isinstance(subject, (Function, Decorated, Class)) else Partial(symbol, ())


def _progress_bar(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    return args.first() if args.positional else None


MODELS: dict[str, Model] = {
    **dict.fromkeys(_LAUNCHERS, _launch),
    **dict.fromkeys(_COMMANDS, _command),
    "gin.configurable": _configurable,
    **dict.fromkeys(_TYPE_CHECKERS, _type_checker),
    **dict.fromkeys([f"{each}tqdm" for each in _BARS], _progress_bar),
    **dict.fromkeys(["tqdm.tqdm_notebook", "rich.progress.track"], _progress_bar),
    **dict.fromkeys([f"{each}trange" for each in _BARS], python.MODELS["builtins.range"]),
}
