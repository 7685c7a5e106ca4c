"""What scripts/generate_specs.py found out from the real libraries."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Literal

FOLDER = Path(__file__).with_name("data")

Group = Literal[
    "layers",  # `keras.Layer` and its heirs, models included
    "weighted_layers",  # they own variables once built, in every Keras that has them
    "seeded_layers",  # they own variables in Keras 3 alone
    "steady_layers",  # with default options, a call draws nothing and changes no variable
    "metrics",
    "optimizers",  # of Keras
    "initializers",
    "fixed_initializers",  # they draw nothing
    # These four hold bare names.
    "variable_writers",  # the methods that change a `tf.Variable` or `keras.Variable`
    "layer_attributes",  # of a bare layer, a compiled model or a `tf.Module`
    "attributes_of_some_layer",  # the others that a built layer of the library's has
    "keras_weight_attributes",  # what a Keras 3 variable shares with a `tf.Variable`
]


@cache
def names_in(group: Group) -> frozenset[str]:
    return frozenset(json.loads((FOLDER / "groups.json").read_bytes())[group])


@cache
def signatures() -> dict[str, str]:
    """Parameters, such as "x axis *". Where the versions differ, "|" parts 1's from 2's."""
    table: dict[str, str] = json.loads((FOLDER / "signatures.json").read_bytes())
    return table
