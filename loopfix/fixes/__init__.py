"""Repairs, as text edits on the original source."""
