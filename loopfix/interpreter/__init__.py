"""Python's semantics over libcst trees. It knows no TensorFlow."""
