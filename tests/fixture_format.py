"""Read the programs in tests/fixtures. Their format is described in the README there."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent / "fixtures"
HEADER_LINE = re.compile(r"# ([a-z][a-z0-9-]*): ?(.*)\n")
MARKER = re.compile(r"  # expect: (LF\d{3})( warning)?$", re.MULTILINE)
KEYS = {
    *("about", "engines", "flags", "fails", "fails-tf1", "wrong"),
    *("fix", "prints", "variables", "contains", "lacks"),
}


class Expected(NamedTuple):
    path: str
    line: int
    code: str
    severity: str


@dataclass(frozen=True)
class Fixture:
    name: str
    header: dict[str, list[str]]
    sources: dict[str, str]  # by relative path, without the header and the markers
    expected: list[Expected]

    def value(self, key: str) -> str:
        return "\n".join(self.header.get(key, []))

    @property
    def engines(self) -> list[str]:
        return self.value("engines").split()

    @property
    def settings(self) -> dict[str, str]:
        """The flags, as keywords for the Python API."""
        words = self.value("flags").split()
        pairs = zip(words[::2], words[1::2], strict=True)
        return {flag.removeprefix("--").replace("-", "_"): value for flag, value in pairs}

    @property
    def snapshot(self) -> Path:
        return ROOT / f"{self.name}.diff"

    @property
    def fix(self) -> str:
        return self.value("fix")

    def fails(self, engine: str) -> str:
        return self.value(f"fails-{engine}") or self.value("fails")


def write_sources(folder: Path, sources: dict[str, str]) -> None:
    for path, text in sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")


def read_sources(folder: Path) -> dict[str, str]:
    return {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(folder.rglob("*.py"))
    }


def load(path: Path) -> Fixture:
    name = path.relative_to(ROOT).with_suffix("").as_posix()
    sources = read_sources(path) if path.is_dir() else {"main.py": path.read_text(encoding="utf-8")}
    header: dict[str, list[str]] = {}
    while line := HEADER_LINE.match(sources["main.py"]):
        header.setdefault(line[1], []).append(line[2])
        sources["main.py"] = sources["main.py"][line.end() :]
    expected = [
        Expected(file, text.count("\n", 0, m.start()) + 1, m[1], "warning" if m[2] else "error")
        for file, text in sources.items()
        for m in MARKER.finditer(text)
    ]
    sources = {file: MARKER.sub("", text) for file, text in sources.items()}
    fixture = Fixture(name, header, sources, expected)
    if problem := _problem(fixture):
        raise ValueError(f"fixture {name}: {problem}")
    return fixture


def _problem(fixture: Fixture) -> str | None:
    """A slip in a header must not quietly switch a check off."""
    keys = set(fixture.header)
    if keys - KEYS:
        return f"unknown keys {sorted(keys - KEYS)}"
    if "about" not in keys or not fixture.engines or set(fixture.engines) - {"tf1", "tf2"}:
        return "needs `about`, and `engines` from tf1 and tf2"
    if any("# expect" in text for text in fixture.sources.values()):
        return "has a malformed marker"
    if fixture.fix not in (("safe", "unsafe", "none") if fixture.expected else ("",)):
        return "needs `fix` (safe, unsafe or none) if it has markers, and only then"
    if "prints" not in keys and not (fixture.fix == "none" and keys & {"fails", "wrong"}):
        return "needs `prints`"
    return None


def load_all() -> list[Fixture]:
    return [
        load(path)
        for path in sorted(ROOT.glob("*/*"))
        if path.suffix == ".py" or (path / "main.py").is_file()
    ]
