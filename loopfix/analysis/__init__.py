"""Tracing a program without running it."""
