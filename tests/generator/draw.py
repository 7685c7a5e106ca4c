"""Seeded choices for one program, among them a real library call and the way it is made."""

import random
import re
from typing import NamedTuple

from generator.layout import block
from generator.library import source_calls, variable_calls
from generator.sources import SEEDS, SOURCES, SURVEYED, VARIABLE_START

# The places for a call. Those outside the loop are reached once.
BEFORE_CALL, BEFORE_LOOP = OUTSIDE = "before the call", "before the loop"
BEFORE_VALUE, BEFORE_USE, LATER = INSIDE = "before the value", "before its use", "later"


class Meddling(NamedTuple):
    """A value to read, and one call that may or may not change it."""

    read: str = VARIABLE_START
    setup: tuple = ()
    place: str = ""
    lines: tuple = ()
    writes: bool = False

    def at(self, place):
        return list(self.lines) if place == self.place else []


class Draw:
    """With no seed it gives the plain program: the first of each choice, and no call."""

    def __init__(self, engine, mode, seed):
        self.engine = engine
        self.mode = mode
        self.is_plain = seed is None
        self._random = random.Random(seed)

    def one_of(self, *choices):
        return choices[0] if self.is_plain else self._random.choice(choices)

    def mostly(self, usual, *others):
        """Each twist is rare, or nearly every program would have one that rules out a safe fix."""
        return self.one_of(*[usual] * (2 * len(others) or 1), *others)

    def rarely(self):
        return self.one_of(False, False, False, True)

    def _call(self, calls):
        """By effect and owner first, or NumPy's hundreds of pure functions would drown the rest."""
        writers = [call for call in calls if call.effect == "writes"]
        others = [call for call in calls if call.effect != "writes"]
        calls = self.one_of(*filter(None, [writers, writers, others]))
        owner = self.one_of(*sorted({call.owner for call in calls}))
        return self.one_of(*(call for call in calls if call.owner == owner))

    def _route(self, statement, subject, views=(), *, is_global):
        """The definitions that a way to reach the subject needs, and its lines."""

        def on(target):
            return statement.replace("{x}", target)

        def helper(parameter):
            return [*block(f"def adjust({parameter}):", [on(parameter or subject)]), ""]

        routes = [([], [on(subject)])]
        if is_global:
            method = block("def adjust(self):", [on(subject)])
            tuner = [*block("class Tuner:", method), "", "tuner = Tuner()"]
            routes += [(helper(""), ["adjust()"]), (tuner, ["tuner.adjust()"])]
        if subject:
            routes += [
                ([], [f"alias = {subject}", on("alias")]),
                ([], block(f"for each in [{subject}]:", [on("each")])),
                (helper("target"), [f"adjust({subject})"]),
            ]
        if subject and is_global:
            routes.append(([f'shelf = {{"item": {subject}}}'], [on('shelf["item"]')]))
        if views:
            view = f"view = {self.one_of(*views).replace('{x}', subject)}"
            routes += [([view], [on("view")]), ([], [view, on("view")])]
        if (named := re.fullmatch(r"([\w.]+\.\w+)(\(.*\))", on(subject))) and is_global:
            routes.append(([f"act = {named[1]}"], [f"act{named[2]}"]))
        return self.one_of(*routes)

    def meddling(self, *places, may_be_tensor=True):
        """A call on whatever a value is read from."""
        if self.is_plain:
            return Meddling()
        # Arrays have the most ways to be changed.
        names = [*SOURCES, "array", "array", "list"]
        if may_be_tensor and self.mode in ("function", "eager"):
            names.append("TensorFlow's seed")
        name = self.one_of(*names)
        # Within a trace, that seed is another graph's, and no one repair is evident.
        if name == "TensorFlow's seed" and self.mode == "function":
            places = [BEFORE_CALL]
        source, place = SURVEYED[name], self.one_of(*places)
        calls = source_calls(self.engine, name)
        call = self._call([call for call in calls if call.repeats or place == BEFORE_CALL])
        views = [call.statement for call in calls if call.effect == "views" and call.repeats]
        definitions, lines = self._route(call.statement, source.subject, views, is_global=True)
        seeds = [seed for seed in _seeds(call) if seed not in source.setup]
        setup = (*seeds, *source.setup, *definitions)
        return Meddling(source.read, setup, place, tuple(lines), call.effect == "writes")

    def _local_meddling(self, survey, key, subject, places):
        if self.is_plain:
            return Meddling()
        call = self._call(survey(self.engine, key))
        definitions, lines = self._route(call.statement, subject, is_global=False)
        return Meddling(
            setup=(*_seeds(call), *definitions),
            place=self.one_of(*places),
            lines=tuple(lines),
            writes=call.effect == "writes",
        )

    def variable_meddling(self, name, *places):
        """A call on a variable."""
        return self._local_meddling(variable_calls, self.mode, name, places)

    def list_meddling(self, name, *places):
        """A call on a list of three tensors."""
        return self._local_meddling(source_calls, "tensors", name, places)


def _seeds(call):
    return [seed for prefix, seed in SEEDS.items() if call.statement.startswith(prefix)]
