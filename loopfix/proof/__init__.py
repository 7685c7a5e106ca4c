"""The only place that calls a fix safe. It compares the logs of a program before and after."""

from loopfix.proof.claim import SAFE, Claim, Verdict, gravest
from loopfix.proof.prover import covers, judge

__all__ = ["SAFE", "Claim", "Verdict", "covers", "gravest", "judge"]
