"""Find and mend mistakes in TensorFlow graph loops."""

__version__ = "0.1.0"
