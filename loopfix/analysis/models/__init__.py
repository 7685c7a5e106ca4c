"""What calls into TensorFlow, Keras, NumPy and Python itself do during a trace."""
