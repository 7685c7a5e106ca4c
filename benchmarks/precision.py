"""Run every rule over the corpus, and hold each finding against its verdict.

verdicts.json maps "package/path:line:code" to {"verdict": "true" or "false", "reason": text}.
The verdicts are model-labelled. LF007 needs none, since it reports correct code by definition.
"""

from __future__ import annotations

import argparse
import ast
import json
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import corpus
from processes import LOOPFIX, run
from tables import print_table

from loopfix.core.catalog import RULES

VERDICTS = Path(__file__).with_name("verdicts.json")
EVERY_RULE = ("--no-cache", f"--select={','.join(RULES)}")
UNJUDGED = "LF007"


class Survey(NamedTuple):
    files: int
    findings: dict[str, str]  # the message at each key
    unjudged: int
    crashes: list[str]
    changed: int
    broken: list[str]


def parses(data: bytes) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(data)
    except (SyntaxError, ValueError):
        return False
    return True


def survey(package: str, *, apply: bool) -> Survey:
    original = corpus.folder(package)
    paths = [path.relative_to(original) for path in corpus.sources(original)]
    # On a copy, no .gitignore or configuration above the corpus can hide files from the check.
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(original, Path(scratch, package)))
        runs = [run([*LOOPFIX, *EVERY_RULE, "--format=json"], copy)]
        if apply:
            runs.append(run([*LOOPFIX, *EVERY_RULE, "--apply", "--unsafe-fixes"], copy))
        texts = {p: ((original / p).read_bytes(), (copy / p).read_bytes()) for p in paths}
    changed = {path: pair for path, pair in texts.items() if pair[0] != pair[1]}
    crashes = [f"{package}: exit {r.status}: {r.stderr[-3000:]}" for r in runs if r.crashed]
    reported = json.loads(runs[0].stdout or "[]") if crashes else json.loads(runs[0].stdout)
    return Survey(
        files=len(paths),
        findings={
            f"{package}/{found['path']}:{found['line']}:{found['code']}": found["message"]
            for found in reported
            if found["code"] != UNJUDGED
        },
        unjudged=sum(found["code"] == UNJUDGED for found in reported),
        crashes=crashes,
        changed=len(changed),
        broken=[
            f"{package}/{path}"
            for path, (before, after) in changed.items()
            if parses(before) and not parses(after)
        ],
    )


def read_verdicts(packages: list[str]) -> dict[str, str]:
    verdicts = {}
    for key, label in json.loads(VERDICTS.read_text(encoding="utf-8")).items():
        package = key.partition("/")[0]
        if package not in corpus.PACKAGES:
            sys.exit(f"{VERDICTS.name}: {key} is in no package of the corpus")
        if label.get("verdict") not in ("true", "false") or not label.get("reason"):
            sys.exit(f'{VERDICTS.name}: {key} needs a verdict, "true" or "false", and a reason')
        if package in packages:
            verdicts[key] = label["verdict"]
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--package", action="append", choices=corpus.PACKAGES, help="only this")
    parser.add_argument("--no-apply", action="store_true", help="leave out the run that fixes")
    arguments = parser.parse_args()
    packages = arguments.package or list(corpus.PACKAGES)
    verdicts = read_verdicts(packages)
    surveys = {package: survey(package, apply=not arguments.no_apply) for package in packages}

    def counts(keys: list[str]) -> list[int]:
        tally = Counter(verdicts.get(key) for key in keys)
        return [len(keys), tally["true"], tally["false"], tally[None]]

    judged = ("Findings", "True", "False alarms", "Unlabelled")
    header = ["Package", "Files", "Crashes", *judged, UNJUDGED, "Files fixed", "No longer parse"]
    figures = [
        [s.files, len(s.crashes), *counts(list(s.findings)), s.unjudged, s.changed, len(s.broken)]
        for s in surveys.values()
    ]
    figures.append([sum(column) for column in zip(*figures, strict=True)])
    rows = [[name, *row] for name, row in zip([*packages, "All"], figures, strict=True)]
    width = len(header) - 2 * arguments.no_apply
    print_table(header[:width], [row[:width] for row in rows])

    findings = {key: text for s in surveys.values() for key, text in s.findings.items()}
    by_rule = {code: [key for key in findings if key.endswith(code)] for code in RULES}
    print_table(("Rule", *judged), [(code, *counts(ks)) for code, ks in by_rule.items() if ks])

    problems = [f"crash: {crash}" for s in surveys.values() for crash in s.crashes]
    problems += [f"no longer parses: {path}" for s in surveys.values() for path in s.broken]
    problems += [f"stale label: {key}" for key in verdicts if key not in findings]
    for key, message in findings.items():
        if verdicts.get(key) != "true":
            problems.append(
                f"{'false alarm' if key in verdicts else 'unlabelled'}: {key} {message}"
            )
    for problem in problems:
        print(f"- {problem}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
