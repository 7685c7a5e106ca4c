"""Reports, one format to a module. Each has `render(outcome) -> str` and loads on demand."""

FORMATS = ("full", "concise", "json", "sarif", "github", "gitlab")
