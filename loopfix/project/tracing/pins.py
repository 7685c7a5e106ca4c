"""Which versions of TensorFlow and Keras a project asks for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

from loopfix.project.settings.toml import parse_toml
from loopfix.source.imports import ancestors
from loopfix.source.workspace import Workspace

_PROJECT_FILES = """requirements.txt setup.py setup.cfg pyproject.toml environment.yml
    environment.yaml Pipfile""".split()
# By name, since a cached result that rests on a folder's listing is lost with each new file there.
_MORE_FILES = """requirements.in requirements-dev.txt requirements_dev.txt requirements-gpu.txt
    requirements_gpu.txt requirements/base.txt constraints.txt""".split()
# They settle what a range in the project's file leaves open.
_LOCK_FILES = ("poetry.lock", "uv.lock", "pdm.lock")
_TENSORFLOW = """tensorflow tensorflow-cpu tensorflow-gpu tensorflow-macos tensorflow-intel
    tensorflow-aarch64 tensorflow-cpu-aws tensorflow-rocm tensorflow-directml tensorflow-base
    intel-tensorflow tf-nightly""".split()
_MENTION = re.compile(r"tensorflow|keras|tf[-_]nightly", re.IGNORECASE)
_INCLUDE = re.compile(r"^[ \t]*(?:-[rc][ \t]*|--(?:requirement|constraint)[ =])(\S+)", re.MULTILINE)
_LOCKED = re.compile(r'^name = "([^"]+)"\nversion = "([^"]+)"', re.MULTILINE)
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_PIP_INSTALL = re.compile(r"^[ \t]*[!%]?(?:python3? -m )?pip3? install (.*)", re.MULTILINE)
_CONDA = re.compile(r"([\w.-]+)(?: *= *| +)(\d[\d.]*?)(?:\.?\*)?(?:[= ].*)?")
_BOUND = re.compile(r"(\^|~(?!=)|=?)\s*(\d+)((?:\.\d+)*)(\.\*)?")


class Pins(NamedTuple):
    file: str = ""
    tf1: bool = False
    keras2: bool = False


def pins_of(path: str, workspace: Workspace) -> Pins:
    """What a notebook installs, or else what the nearest project's files say."""
    if path.lower().endswith(".ipynb"):
        commands = " ".join(_PIP_INSTALL.findall(workspace.text(path)))
        words = re.findall(r"""(?<=")[^" ][^"]*(?=")|(?<=')[^' ][^']*(?=')|[^\s"']+""", commands)
        if pins := _judged(os.path.basename(path), words):
            return pins
    question = "pins", os.path.dirname(path)
    return workspace.recalled(question, partial(_of_project, path, workspace))


def _of_project(path: str, workspace: Workspace) -> Pins:
    for folder in ancestors(path):
        names = [*_PROJECT_FILES, *_MORE_FILES, *_LOCK_FILES]
        names = [name for name in names if workspace.read(os.path.join(folder, name))]
        found = [
            pins
            for name in names
            for file in _with_included(os.path.join(folder, name), workspace)
            if (pins := _in_file(os.path.basename(file), workspace.text(file)))
        ]
        if found:
            return found[0]._replace(keras2=any(pins.keras2 for pins in found))
        if not set(names).isdisjoint(_PROJECT_FILES):
            break
    return Pins()


def _with_included(path: str, workspace: Workspace) -> list[str]:
    files = [path]
    for file in files:
        if file.endswith((".txt", ".in")):
            for name in _INCLUDE.findall(workspace.text(file)):
                included = os.path.normpath(os.path.join(os.path.dirname(file), name))
                if included not in files and workspace.read(included) is not None:
                    files.append(included)
    return files


@lru_cache(maxsize=16)
def _in_file(name: str, text: str) -> Pins | None:
    return _judged(name, _requirements(name, text)) if _MENTION.search(text) else None


def _requirements(name: str, text: str) -> Iterator[str]:
    """What may be a requirement, as pip spells it."""
    if name in _LOCK_FILES:
        yield from map("==".join, _LOCKED.findall(text))
    elif name in ("pyproject.toml", "Pipfile"):
        with suppress(ValueError, RecursionError):
            yield from _in_toml("", parse_toml(text))
    else:
        for line in re.sub(r"(?m)(?:^|\s)#.*", "", text).replace("\\\n", " ").split("\n"):
            if name == "setup.py":
                yield from (string for _, string in _QUOTED.findall(line))
            elif name == "setup.cfg":
                yield re.sub(r"^[\w.-]+\s*=(?!=)", "", line)
            elif name.endswith((".yml", ".yaml")):
                entry = line.strip().removeprefix("-").strip(" '\"").rpartition("::")[2]
                conda = _CONDA.fullmatch(entry)
                yield f"{conda[1]}=={conda[2]}.*" if conda else entry
            else:
                yield line.partition(" --")[0]


def _in_toml(key: str, value: object) -> Iterator[str]:
    """A list holds pip's requirements. In Poetry's and Pipenv's tables, the key is the package."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _in_toml(key if inner == "version" else inner, item)
    elif isinstance(value, list):
        for item in value:
            yield from [item] if isinstance(item, str) else _in_toml(key, item)
    elif isinstance(value, str):
        yield key + ",".join(map(_as_specifier, value.split(",")))


def _as_specifier(constraint: str) -> str:
    match = _BOUND.fullmatch(constraint.strip())
    if not match:
        return constraint
    sign, major, rest, star = match.groups(default="")
    if sign not in ("^", "~"):
        return f"=={major}{rest}{star}"
    series = major if sign == "^" else ".".join(f"{major}{rest}".split(".")[:2])
    return f">={major}{rest},=={series}.*"


def _judged(file: str, requirements: Iterable[str]) -> Pins | None:
    """Where there are alternatives, one with Keras 2 is enough: Keras 3's faults are not sure."""
    newest = [each for line in requirements if _MENTION.search(line) and (each := _newest(line))]
    tensorflow = [version for name, version in newest if name in _TENSORFLOW]
    keras = [version for name, version in newest if name == "keras"]
    if not tensorflow and not keras:
        return None
    return Pins(
        file,
        tf1=bool(tensorflow) and max(tensorflow) < (2,),
        keras2=any(each < (2, 16) for each in tensorflow) or any(each < (3,) for each in keras),
    )


def _newest(line: str) -> tuple[str, tuple[int, ...]] | None:
    """A requirement's package, and about the newest release that it allows."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name
    from packaging.version import Version

    try:
        requirement = Requirement(line.strip())
        named = [Version(each.version.removesuffix(".*")) for each in requirement.specifier]
    except ValueError:
        return None
    # A range holds a version that it names, the one after that, or the end of a series.
    series = [(1, 999), (2, 999), (999, 0), *((2, minor) for minor in range(17))]
    series += [(version.major, version.minor) for version in named]
    ends = [Version(f"{major}.{minor}.999") for major, minor in series]
    following = [Version(f"{each.major}.{each.minor}.{each.micro + 1}") for each in named]
    candidates = [*named, *following, *ends] if named else []
    allowed = [each.release for each in requirement.specifier.filter(candidates, prereleases=True)]
    return (canonicalize_name(requirement.name), max(allowed)) if allowed else None
