"""What loopfix believes about TensorFlow's API is what the installed versions do."""

import json
import shutil
from pathlib import Path

import pytest

from loopfix.analysis import api
from loopfix.specs.names import canonical

OWNERS = api.WEIGHTED_LAYERS | api.METRICS | api.OPTIMIZERS
TABLES = (
    api.PARAMETERS, api.MAKERS, api.LOOPS, api.BRANCHES, api.TRACERS, api.GRAPH_PRIMITIVES,
    api.PYTHON_OPS, api.WRAPPERS, api.SESSIONS, api.FINALIZING_SESSIONS, api.GRAPH_RESETS,
    api.SUMMARIES, api.LOSSES, api.GRAPH_KEYS, api.DTYPES, api.EFFECT_OPS,
)  # fmt: skip
NAMES = {name for table in TABLES for name in table}
OP_NAMES = {f"{namespace}.{op}" for op in api.OPS for namespace in api.OP_NAMESPACES}


def recipes():
    """Constructor arguments and an input shape, for what does not do with none and [1, 4]."""
    found = {
        "Dense": ([2], [1, 4]),
        "EinsumDense": (["ab,bc->ac", 2], [1, 4]),
        "Embedding": ([3, 2], [1, 4]),
        "GroupNormalization": ([2], [1, 4]),
        "MultiHeadAttention": ([1, 2], [1, 3, 4]),
        "AdditiveAttention": ([], [1, 3, 4]),
        "MeanIoU": ([2], []),
        "RandomCrop": ([2, 2], [1, 4, 4, 3]),
        "RandomFlip": ([], [1, 4, 4, 3]),
        "RandomTranslation": ([0.1, 0.1], [1, 4, 4, 3]),
    }
    for name in api.WEIGHTED_LAYERS | api.SEEDED_LAYERS:
        last = name.rpartition(".")[2]
        rank = next((n for n in (1, 2, 3) if f"{n}D" in last), 2 if "Random" in last else 0)
        shape = [1, *[4] * (rank + ("ConvLSTM" in last)), 3]
        if name in api.SEEDED_LAYERS:
            found.setdefault(last, ([0.1], shape))
        elif "Conv" in last:
            found[last] = ([1] if "Depthwise" in last else [2, 1], shape)
        elif last.startswith(("LSTM", "GRU", "SimpleRNN")):
            found[last] = ([2], [1, 4] if last.endswith("Cell") else [1, 3, 4])
    return found


def ask(engine, folder):
    question = {
        "names": sorted(NAMES | OP_NAMES),
        "signed": sorted(api.PARAMETERS),
        "owners": sorted(OWNERS | api.SEEDED_LAYERS),
        "recipes": recipes(),
    }
    (folder / "question.json").write_text(json.dumps(question))
    outcome = engine.run(shutil.copy(Path(__file__).with_name("api_probe.py"), folder))
    assert not outcome.error
    return json.loads(outcome.prints.splitlines()[-1])


@pytest.fixture(scope="module")
def on_tf1(tf1, tmp_path_factory):
    return ask(tf1, tmp_path_factory.mktemp("tf1"))


@pytest.fixture(scope="module")
def on_tf2(tf2, tmp_path_factory):
    return ask(tf2, tmp_path_factory.mktemp("tf2"))


def test_every_name_exists_in_some_version(on_tf1, on_tf2):
    existing = {*on_tf1["exists"], *on_tf2["exists"]}
    assert NAMES - existing == set()
    assert api.OPS - {name.rpartition(".")[2] for name in existing} == set()


@pytest.mark.parametrize("version", ["on_tf1", "on_tf2"])
def test_parameters_are_in_the_stated_order(version, request):
    found = request.getfixturevalue(version)["parameters"]
    assert len([name for name in found if found[name]]) > 30
    wrong = {
        name: actual[: len(stated)]
        for name, stated in api.PARAMETERS.items()
        for actual in found[name]
        if tuple(actual[: len(stated)]) != stated and actual != ["args", "kwargs"]
    }
    assert wrong == {}


@pytest.mark.parametrize("keras", ["keras", "tf_keras"])
def test_owners_have_variables(keras, on_tf2):
    assert [name for name in OWNERS if not on_tf2[keras][name]] == []


def test_seeded_layers_have_variables_in_keras_3_alone(on_tf2):
    assert [name for name in api.SEEDED_LAYERS if not on_tf2["keras"][name]] == []
    assert [name for name in api.SEEDED_LAYERS if on_tf2["tf_keras"][name]] == []


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("tensorflow.compat.v2.compat.v1.while_loop", "tf.while_loop"),
        ("tensorflow.python.ops.while_loop.while_loop", "tf.while_loop"),
        ("tensorflow.python.ops.rnn.dynamic_rnn", "tf.nn.dynamic_rnn"),
        (
            "tensorflow.contrib.seq2seq.python.ops.decoder.dynamic_decode",
            "tf.seq2seq.dynamic_decode",
        ),
        ("tf_keras.src.engine.base_layer.Layer", "keras.Layer"),
        ("tensorflow.optimizers.Adam", "keras.optimizers.Adam"),
        ("theano.scan", "theano.scan"),
    ],
)
def test_spellings_share_one_name(path, name):
    assert canonical(path) == name
