"""Name the programs of a run. A plan gives the same program for as long as the libraries do."""

from typing import NamedTuple

from generator.draw import Draw
from generator.families import FAMILIES


class Plan(NamedTuple):
    family: str
    seed: int | None = None  # None for the family's plain program

    @classmethod
    def named(cls, name):
        family, _, seed = name.rpartition("-")
        if family not in FAMILIES or not (seed.isdecimal() or seed == "plain"):
            raise ValueError(f"no program is named {name}")
        return cls(family, None if seed == "plain" else int(seed))

    @property
    def mode(self):
        modes = FAMILIES[self.family].modes
        return modes[(self.seed or 0) % len(modes)]

    @property
    def engine(self):
        return "tf1" if self.mode == "tf1" else "tf2"

    @property
    def name(self):
        return f"{self.family}-{'plain' if self.seed is None else self.seed}"

    def write(self, engine):
        """The Case, with calls from that engine's libraries. A plain one needs no engine."""
        draw = Draw(engine, self.mode, None if self.seed is None else self.name)
        return FAMILIES[self.family].write(draw)


def plans(rounds, families=FAMILIES):
    """In each of these rounds, every family has its share of programs."""
    return [
        Plan(family, number * FAMILIES[family].share + turn)
        for number in rounds
        for family in families
        for turn in range(FAMILIES[family].share)
    ]
