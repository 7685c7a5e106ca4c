"""Run loopfix on a generated program, and let TensorFlow say whether it did any harm."""

import io
import json
import tempfile
import tokenize
from collections import Counter
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from generator.program import CHECKPOINT_NAMES, program
from loopfix.frontends import cli


class FaultError(Exception):
    """A broken promise, with the texts that show it."""

    def __init__(self, reason, **texts):
        super().__init__(reason)
        self.texts = texts


class Verdict(NamedTuple):
    failed_before: bool
    # safely fixed, partly fixed, unsafe only, no fix, not reported, or nothing to report
    result: str


def run_loopfix(path, *flags):
    """The findings that remain after a call of the real command."""
    # Loaded here, it is inherited by the command's worker, which would else load it on every call.
    import_module("loopfix.project.engine")
    arguments = ["--no-cache", "--format=json", *flags, str(path)]
    result = CliRunner().invoke(cli.loopfix, arguments, standalone_mode=False)
    if result.return_value not in (0, 1):
        raise FaultError(f"loopfix crashed: {result.exception!r} {result.output[-2000:]}")
    return [] if "--apply" in flags else json.loads(result.stdout)


def comments(text):
    tokens = tokenize.tokenize(io.BytesIO(text).readline)
    return Counter(token.string.rstrip() for token in tokens if token.type == tokenize.COMMENT)


def errors(findings):
    return [f"{f['code']} at line {f['line']}" for f in findings if f["severity"] == "error"]


def without_names(outcome):
    lines = outcome.prints.splitlines()
    return [line for line in lines if not line.startswith(CHECKPOINT_NAMES)], outcome.error


class Trial:
    """One recipe, on one TensorFlow."""

    def __init__(self, recipe, engine, folder, loopfix):
        self.flags = [f"--strategy={recipe.strategy}"]
        self.engine = engine
        self.path = Path(folder, "main.py")
        self.loopfix = loopfix
        self.outcomes = {}

    def run(self, text):
        if text not in self.outcomes:
            self.path.write_bytes(text)
            self.outcomes[text] = self.engine.run(self.path)
        return self.outcomes[text]

    def check(self, text):
        self.path.write_bytes(text)
        return self.loopfix(self.path, *self.flags)

    def applied(self, text, *flags):
        self.path.write_bytes(text)
        self.loopfix(self.path, "--apply", *flags, *self.flags)
        return self.path.read_bytes()

    def fix(self, text, *flags):
        """The fixed text, held to what every fix promises, safe or not."""
        fixed = self.applied(text, *flags)
        if fixed == text:
            return text
        try:
            compile(fixed, "main.py", "exec")
        except SyntaxError as error:
            raise FaultError(f"the fixed text does not compile: {error}", fixed=fixed) from None
        if lost := comments(text) - comments(fixed):
            raise FaultError(f"comments were lost: {list(lost)}", fixed=fixed)
        if fixed.count(b"\r\n") != (fixed.count(b"\n") if b"\r\n" in text else 0):
            raise FaultError("the line ends changed", fixed=fixed)
        if (again := self.applied(fixed, *flags)) != fixed:
            raise FaultError("a second --apply changed the file", fixed=fixed, again=again)
        return fixed

    def examine(self, text, correct):
        before = self.run(text)
        findings = self.check(text)
        if not before.error and errors(findings):
            raise FaultError(f"a program that runs got an error: {errors(findings)}")
        fixed = self.fix(text) if findings else text
        remaining = findings if fixed == text else self.check(fixed)
        if fixed != text and not before.error:
            if (after := self.run(fixed)) != before:
                raise FaultError(f"a program that ran changed:\n{before}\n{after}", fixed=fixed)
            if errors(remaining):
                raise FaultError(f"a program that runs got {errors(remaining)}", fixed=fixed)
        # While an error remains the program is known to fail, and there is nothing to compare.
        elif fixed != text and not errors(remaining):
            wanted, after = self.run(correct), self.run(fixed)
            if without_names(after) != without_names(wanted):
                reason = f"the safe fix differs from the correct version:\n{wanted}\n{after}"
                raise FaultError(reason, fixed=fixed)

        has_unsafe = any(f["fix"] for f in remaining) and self.fix(fixed, "--unsafe-fixes") != fixed
        if fixed != text:
            result = "partly fixed" if remaining else "safely fixed"
        elif before.error and not errors(findings):
            result = "not reported"
        elif not findings:
            result = "nothing to report"
        else:
            result = "unsafe only" if has_unsafe else "no fix"
        return Verdict(bool(before.error), result)


def judge(recipe, engine, loopfix=run_loopfix):
    """A verdict on the recipe's program, or a FaultError whose texts hold both its versions."""
    text, correct = program(recipe, correct=False), program(recipe, correct=True)
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(recipe, engine, folder, loopfix)
        subject = "the correct version"
        try:
            if error := trial.run(correct).error:
                raise FaultError(f"the generator is wrong, for this fails: {error}")
            if correct != text:
                trial.examine(correct, correct)
            subject = "the program"
            return trial.examine(text, correct)
        except FaultError as fault:
            reason = f"in {subject}, with {' '.join(trial.flags)}: {fault}"
            raise FaultError(reason, main=text, correct=correct, **fault.texts) from None
