"""The sets of shared things that many records read or write."""

from loopfix.facts.shared import Shared
from loopfix.specs.record import Gives, Spec

SEED = frozenset([Shared.SEED])
DRAWS = frozenset([Shared.DRAWS])
RUNTIME = frozenset([Shared.RUNTIME])
POLICY = frozenset([Shared.POLICY])
COLLECTIONS = frozenset([Shared.COLLECTIONS])
OPS = frozenset([Shared.OPS])
NAMES = frozenset([Shared.NAMES])
ENVIRONMENT = frozenset([Shared.ENVIRONMENT])
FILES = frozenset([Shared.FILES])
OUTSIDE = frozenset([Shared.OUTSIDE])
PATHS = FILES | ENVIRONMENT  # a relative path depends on the working directory
OUTPUT = OUTSIDE | FILES  # what is printed or logged may be sent to a file


def drawn(spec: Spec) -> Spec:
    """The record of a call that also draws random numbers."""
    return spec._replace(reads=spec.reads | SEED, writes=spec.writes | DRAWS, varies=True)


SEEDER = Spec(Gives.NOTHING, writes=SEED)
LOGGER = Spec(Gives.NOTHING, writes=OUTPUT)
FILE_WRITER = Spec(Gives.NOTHING, reads=PATHS, writes=FILES)
