"""One run over a project: discovery, settings, tracing, the cache, ignores and applying fixes."""
