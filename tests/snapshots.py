"""The text of a fixture's snapshot: each fix that is offered, and the diffs that they make."""

import difflib


def snapshot(results):
    """Empty where no fix is offered."""
    checked, safe, unsafe = results
    lines = []
    for marker, finding in sorted(checked.found, key=lambda found: found.marker):
        if fix := finding.fix:
            safety = "safe" if fix.safe else "unsafe"
            lines.append(f"{marker.path}:{marker.line} {marker.code} {safety}: {fix.description}")
            lines += [f"  risk: {fix.risk}"] * bool(fix.risk)
    if safe.sources != checked.sources:
        lines += ["", "$ loopfix --apply", *diff(checked.sources, safe.sources)]
    if unsafe.sources != safe.sources:
        lines += ["", "$ loopfix --apply --unsafe-fixes", *diff(checked.sources, unsafe.sources)]
    return "".join(f"{line}\n" for line in lines)


def diff(old, new):
    for path in old:
        texts = old[path].splitlines(), new[path].splitlines()
        for line in difflib.unified_diff(*texts, path, path, n=2, lineterm=""):
            # Editors strip the space that stands for an empty line of context.
            yield "" if line == " " else line
