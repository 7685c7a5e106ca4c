"""Finding, decoding, outlining and writing files."""
