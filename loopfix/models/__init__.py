"""The library calls that need code: loops, `tf.function`, variables, Keras, sessions."""
