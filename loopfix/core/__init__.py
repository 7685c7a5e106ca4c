"""Findings, places, options, the rule catalogue and errors."""
