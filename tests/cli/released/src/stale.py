steps = 3  # loopfix: ignore[LF002]
