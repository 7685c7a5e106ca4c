"""Ops built on every pass of a training loop (LF202).

Where the graph is finalized the program fails, and the correct version leaves the graph open.
A loop with no passes has an open graph, or the program would run and yet deserve its error.
"""

from generator.draw import BEFORE_CALL, BEFORE_USE, BEFORE_VALUE, INSIDE, LATER, Meddling
from generator.families.parts import case, show, tensor, weighed
from generator.layout import block

OPS = (
    "tf.assign_add(total, {})",
    "total + {}",
    "tf.train.GradientDescentOptimizer(0.125).minimize(total * {})",
    "tf.random.uniform([], seed=1) * {}",
)
INITIALIZE = "sess.run(tf.global_variables_initializer())"
SESSIONS = {
    "open": ("with tf.Session() as sess:", [INITIALIZE]),
    "finalized": ("with tf.Session() as sess:", [INITIALIZE, "sess.graph.finalize()"]),
    "monitored": ("with tf.train.MonitoredTrainingSession() as sess:", []),
}


def in_session(kind, lines):
    header, start = SESSIONS[kind]
    return block(header, [*start, *lines])


def op_on_each_pass(draw):
    passes = draw.one_of(3, 3, 3, 0)
    session = draw.one_of("open", *SESSIONS) if passes else "open"
    if draw.rarely() or not passes:
        # With no passes, this operand cannot even be read.
        meddling = Meddling("batches[0]", (f"batches = {[[3.0, 1.0]] * passes}",))
        header, after = "for step in range(len(batches)):", []
    else:
        meddling = draw.meddling(BEFORE_CALL, *INSIDE)
        header, after = f"for step in range({passes}):", [show(meddling.read)]
    at, value, op = meddling.at, tensor(draw, meddling.read), draw.one_of(*OPS)
    if meddling.place == BEFORE_USE or draw.rarely():
        made = [f"amount = {value}", *at(BEFORE_USE), f"op = {op.format(weighed('amount'))}"]
        run = [*made, "result = sess.run(op)"]
    else:
        run = [f"result = sess.run({op.format(weighed(value))})"]
    step = [*at(BEFORE_VALUE), *run, show("[result, sess.run(total)]"), *at(LATER)]

    def write(correct):
        training = [*at(BEFORE_CALL), *block(header, step)]
        lines = in_session("open" if correct else session, training)
        return [*meddling.setup, "total = tf.Variable(1.0)", *lines, *after]

    return case(draw, write)


def saver_on_each_pass(draw):
    # One Saver deletes all but its last five checkpoints.
    passes = draw.one_of(7, 7, 7, 0)
    session = draw.one_of("open", "open", "finalized") if passes else "open"
    before, arguments = draw.one_of(
        ([], '"./model"'),
        ([], '"./model", global_step=step'),
        ([], '"./model", step'),
        ([], '"./model-%d" % step'),
        ([], 'os.path.join(".", str(step))'),
        (['path = "./model-{}".format(step)'], "path"),
        (["names.append(str(step))"], '"./" + names[-1]'),
    )
    saver = f"tf.train.Saver({draw.one_of('', '', '[total]', 'max_to_keep=2', 'max_to_keep=None')})"
    save = f"save(sess, {arguments})"
    definitions, saving = draw.one_of(
        ([], [f"saver = {saver}", f"saver.{save}"]),
        ([], [f"{saver}.{save}"]),
        ([], [f"saver = {saver}", "save = saver.save", save]),
        (
            [*block("def keep(saver, *args, **kwargs):", ["saver.save(*args, **kwargs)"]), ""],
            [f"saver = {saver}", f"keep(saver, sess, {arguments})"],
        ),
    )

    def write(correct):
        training = block(f"for step in range({passes}):", ["sess.run(train)", *before, *saving])
        return [
            *definitions,
            *["names = []"] * ("names" in arguments),
            "total = tf.Variable(1.0)",
            "train = tf.assign_add(total, 1.0)",
            *in_session("open" if correct else session, training),
            'print(sorted(name for name in os.listdir(".") if name.endswith(".index")))',
        ]

    return case(draw, write)
