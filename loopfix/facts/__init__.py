"""What a trace yields, as plain data."""
