import tensorflow.compat.v1 as tf


def make_bias():
    return tf.get_variable("bias", initializer=tf.constant(0.5))
