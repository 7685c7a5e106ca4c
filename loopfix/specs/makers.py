"""The calls that make variables, or objects that own some."""

from __future__ import annotations

from functools import cache

from loopfix.facts.events import Maker
from loopfix.specs.generated import names_in
from loopfix.specs.names import under

VARIABLE_CLASSES = under("tf.", "Variable VariableV1 RefVariable ResourceVariable")
TF1_METRICS = under(
    "tf.metrics.", "mean accuracy precision recall auc mean_squared_error mean_absolute_error"
)
GENERATORS = under("tf.random.Generator.", "from_seed from_non_deterministic_state")
# Each step of these depends on the gradients before it.
OPTIMIZERS_WITH_MEMORY = under(
    "keras.optimizers.", "Adadelta Adafactor Adagrad Adam AdamW Adamax Ftrl Lamb Lion Nadam RMSprop"
)
# Objects that own, and call, the layers or cells given to them.
WRAPPERS = (
    under("keras.layers.", "Bidirectional TimeDistributed RNN StackedRNNCells")
    | under("tf.nn.rnn_cell.", "MultiRNNCell DropoutWrapper ResidualWrapper DeviceWrapper")
    | under("tf.nn.rnn_cell.", "OutputProjectionWrapper InputProjectionWrapper HighwayWrapper")
    | under("tf.nn.rnn_cell.", "EmbeddingWrapper AttentionCellWrapper")
    | under("tf.seq2seq.", "AttentionWrapper BasicDecoder BeamSearchDecoder")
    | under("tf.seq2seq.", "GreedyEmbeddingHelper SampleEmbeddingHelper")
    | {"keras.Sequential"}
)
RECURRENT_LAYERS = under("keras.layers.", "RNN LSTM GRU SimpleRNN")
TF1_STACK = "tf.nn.rnn_cell.MultiRNNCell"
CELL_STACKS = frozenset([TF1_STACK, "keras.layers.StackedRNNCells"])
_ADAPTED = under("keras.layers.", "Normalization")  # only `adapt` sets their weights
# How the names of base classes begin.
KERAS_BASES = ("keras.Layer", "keras.Model", "keras.Sequential", "keras.layers.")
# Those with no attributes beyond what every layer or module has.
BARE_BASES = under("keras.", "Layer Model Sequential layers.AbstractRNNCell") | under(
    "tf.", "Module nn.rnn_cell.RNNCell layers.Layer"
)
TF1_BASES = ("tf.nn.rnn_cell.", "tf.layers.")
LAYER_FUNCTIONS = ("tf.layers.", "tf.contrib.layers.", "tf.contrib.slim.")
# The names that TF1's layers give their variables.
LAYER_VARIABLES = under("", "kernel bias gamma beta moving_mean moving_variance weights biases")


@cache
def makers() -> dict[str, Maker]:
    by_name = Maker("get_variable", "initializer")
    return {
        **dict.fromkeys(VARIABLE_CLASSES, Maker("variable", "initial_value")),
        **dict.fromkeys(under("tf.", "get_variable get_local_variable"), by_name),
        **dict.fromkeys(under("tf.contrib.slim.", "variable model_variable"), by_name),
        "keras.Variable": Maker("keras_variable", "initializer"),
        "keras.random.SeedGenerator": Maker("metric"),
        "keras.backend.variable": Maker("backend", "value"),
        **dict.fromkeys(under("keras.backend.", "zeros ones"), Maker("backend")),
        **dict.fromkeys(
            under("keras.backend.", "eye random_normal_variable random_uniform_variable"),
            Maker("backend", builds_tensor=True),
        ),
        **dict.fromkeys(names_in("weighted_layers") | names_in("seeded_layers"), Maker("layer")),
        **dict.fromkeys(names_in("metrics") | TF1_METRICS | GENERATORS, Maker("metric")),
        **dict.fromkeys(names_in("optimizers"), Maker("optimizer")),
    }


def may_be_trained(layer: str) -> bool:
    is_known = layer.startswith("keras.layers.") and layer not in WRAPPERS
    return not is_known or (layer in names_in("weighted_layers") and layer not in _ADAPTED)
