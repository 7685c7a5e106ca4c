"""A session over a project: discovery, settings, results, the cache, ignores and applying fixes."""
