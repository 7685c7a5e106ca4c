import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()


def step(t, total:
    bias = tf.Variable(tf.constant(0.5))
    return t + 1, total + bias


out = tf.while_loop(lambda t, total: t < 3, step, [0, 0.0])[1]
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run(out))
