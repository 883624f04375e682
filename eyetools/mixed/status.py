"""Whether R and its packages are there, found out without starting R in this process."""

import os
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from ..rhost import hosted_by_r

GET_R = (
    "Install R from https://cran.r-project.org and put it on the PATH, or use ./run, which brings its own. "
    "If R_HOME is set, it must name R's folder."
)
GET_RPY2 = "With R installed, type: python -m pip install rpy2"
_PACKAGES = ("lme4", "lmerTest", "jsonlite", "emmeans")
_REPORT_VERSIONS = """
cat("\\neyetools", "R", format(getRversion()), "\\n")
for (name in commandArgs(TRUE)) {
  if (requireNamespace(name, quietly = TRUE)) cat("eyetools", name, packageDescription(name)$Version, "\\n")
}
"""


def r_home() -> Path | None:
    """The folder of the R that would be used, if there is one."""
    home = os.environ.get("R_HOME")
    if not home and (program := shutil.which("R")):
        home = next(reversed(_output([program, "RHOME"]).splitlines()), "").strip()
    return Path(home) if home and (Path(home) / "library" / "base").is_dir() else None


def r_status() -> list[tuple[str, str | None, str]]:
    """For R, rpy2 and each R package: its name, its version (None if it is missing) and how to get it."""
    versions = _r_versions()
    try:
        rpy2: str | None = metadata.version("rpy2")
    except metadata.PackageNotFoundError:
        rpy2 = "not needed inside R" if hosted_by_r() else None
    packages = [(name, versions.get(name), f'In R, type: install.packages("{name}")') for name in _PACKAGES]
    return [("R", versions.get("R"), GET_R), ("rpy2", rpy2, GET_RPY2), *packages]


def _r_versions() -> dict[str, str]:
    if (home := r_home()) is None:
        return {}
    report = _output([str(home / "bin" / "Rscript"), "-", *_PACKAGES], _REPORT_VERSIONS)
    lines = [line.split() for line in report.splitlines()]
    return {fields[1]: fields[2] for fields in lines if len(fields) == 3 and fields[0] == "eyetools"}


def _output(command: list[str], given: str = "") -> str:
    try:
        return subprocess.run(
            command, input=given, capture_output=True, text=True, errors="replace", timeout=120
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
