"""The calls that work on a TF1 graph as a whole: sessions, resets and collections."""

from loopfix.facts.shared import Shared
from loopfix.specs.names import under

PLAIN_SESSIONS = under("tf.", "Session InteractiveSession")
SESSIONS = PLAIN_SESSIONS | {"tf.get_default_session", "keras.backend.get_session"}
FINALIZING_SESSIONS = under(
    "tf.train.", "MonitoredTrainingSession MonitoredSession SingularMonitoredSession Supervisor"
)
# These load a checkpoint that they are given, and write none.
RESTORING_SESSIONS = under("tf.train.", "SingularMonitoredSession ChiefSessionCreator")
CHECKPOINT_LOADS = under("tf.train.", "init_from_checkpoint warm_start")
CHECKPOINT_SEARCHES = under("tf.train.", "latest_checkpoint get_checkpoint_state")
# These have no record, but are known to look no variable up by its name.
NEED_NO_NAMES = under(
    "tf.", "summary.FileWriter ConfigProto GPUOptions train.Coordinator train.start_queue_runners"
)
GRAPH_RESETS = frozenset(["tf.reset_default_graph", "keras.backend.clear_session"])
# Keras makes a function of these methods of a subclass, so their updates run without being fetched.
SELF_RUNNING_METHODS = frozenset(["update_state"])
SUMMARIES = under("tf.summary.", "scalar histogram image audio text tensor_summary")
LOSSES = under(
    "tf.losses.",
    """mean_squared_error absolute_difference softmax_cross_entropy sigmoid_cross_entropy
    sparse_softmax_cross_entropy log_loss hinge_loss huber_loss cosine_distance""",
)
GRAPH_KEYS = {
    f"tf.GraphKeys.{name.upper()}": name
    for name in ("update_ops", "summaries", "losses", "regularization_losses", "train_op")
}
GLOBAL, LOCAL, TRAINABLE = "variables", "local_variables", "trainable_variables"
VARIABLE_KEYS = {
    "tf.GraphKeys.GLOBAL_VARIABLES": GLOBAL,
    "tf.GraphKeys.VARIABLES": GLOBAL,
    "tf.GraphKeys.LOCAL_VARIABLES": LOCAL,
    "tf.GraphKeys.TRAINABLE_VARIABLES": TRAINABLE,
}
VARIABLE_LISTS = {
    "tf.global_variables": GLOBAL,
    "tf.all_variables": GLOBAL,
    "tf.local_variables": LOCAL,
    "tf.trainable_variables": TRAINABLE,
}
# How the names end of the other calls that list what is trained: a scope's, or slim's.
TRAINABLE_LISTS = ("trainable_variables", "get_model_variables")
# What some calls that have no record, or a model of their own, are known to depend on.
ALSO_READS = {
    **dict.fromkeys(CHECKPOINT_LOADS | FINALIZING_SESSIONS, Shared.FULL_NAMES),
    **dict.fromkeys(
        under("tf.graph_util.", "convert_variables_to_constants extract_sub_graph")
        | under("tf.", "import_graph_def train.import_meta_graph"),
        Shared.OPS,
    ),
    **dict.fromkeys(
        ["tf.saved_model.save", "tf.train.Checkpoint", "keras.export.ExportArchive"], Shared.OWNERS
    ),
}
# Whoever loads what these write finds its tensors by their names.
EXPORTS = ("tf.saved_model.", "tf.lite.", "tf.train.export_meta_graph", "tf.train.write_graph")
# With scales of zero they give a function that adds no loss.
REGULARIZERS = frozenset(
    f"tf.contrib.{module}.{kind}_regularizer"
    for module in ("layers", "slim")
    for kind in ("l1", "l2", "l1_l2")
)
TRAIN_OP_MAKERS = under("tf.contrib.", "slim.learning.create_train_op training.create_train_op")
# The ops of tensors that have a value only while the graph is run on some input.
FED = ("placeholder", "get_next", "features", "element", "argument", "batch", "Input")
# The steps of a log that read what is known of a tensor before any run.
STATIC_READS = ("Attribute shape", "Attribute dtype", ".get_shape")
