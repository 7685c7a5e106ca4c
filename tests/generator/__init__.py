"""Generated loop programs, each with its correct version, and TensorFlow as the judge."""
