"""Download the real code that the benchmarks measure: `python benchmarks/corpus.py`.

Only the .py files are unpacked, one folder per package. Nothing in them is ever run.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

from tables import print_table

ROOT = Path(os.environ.get("LOOPFIX_CORPUS") or Path(__file__).parent / ".corpus").resolve()


class Package(NamedTuple):
    name: str
    version: str
    # The wheel is pinned too, so that every machine gets the same files.
    python: str = "3.11"
    platform: str = "manylinux_2_27_x86_64"


PACKAGES = {
    package.name: package
    for package in (
        Package("tensorflow-cpu", "2.22.0"),
        Package("tensorflow", "1.15.5", python="3.7", platform="manylinux2010_x86_64"),
        Package("tf-keras", "2.22.0"),
        Package("tensorflow-probability", "0.25.0"),
        Package("tensor2tensor", "1.15.7"),
        Package("tf-agents", "0.19.0"),
        Package("dm-sonnet", "1.36"),
    )
}


def folder(name: str) -> Path:
    """Where a package is unpacked. It is downloaded on first use."""
    target = ROOT / name
    if not target.is_dir():
        ROOT.mkdir(parents=True, exist_ok=True)
        # Renamed into place, so that an interrupted download is never taken for a whole one.
        with tempfile.TemporaryDirectory(dir=ROOT, prefix=".") as scratch:
            unpacked = Path(scratch, name)
            with zipfile.ZipFile(download(PACKAGES[name], Path(scratch))) as wheel:
                wheel.extractall(unpacked, [n for n in wheel.namelist() if n.endswith(".py")])
            unpacked.rename(target)
    return target


def download(package: Package, destination: Path) -> Path:
    print(f"downloading {package.name} {package.version}", file=sys.stderr)
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    command += ["--only-binary=:all:", f"--dest={destination}"]
    command += [f"--python-version={package.python}", f"--platform={package.platform}"]
    subprocess.run([*command, f"{package.name}=={package.version}"], check=True)
    return next(destination.glob("*.whl"))


def sources(root: Path) -> list[Path]:
    return sorted(root.rglob("*.py"))


def main() -> None:
    rows = []
    for name, package in PACKAGES.items():
        files = sources(folder(name))
        lines = sum(file.read_bytes().count(b"\n") for file in files)
        rows.append((name, package.version, len(files), lines))
    print_table(("Package", "Version", "Files", "Lines"), rows)


if __name__ == "__main__":
    main()
