"""Finding R, and saying what the mixed models need that is not installed."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from ..messages import InputError
from ..r_bridge import hosted_by_r

GET_R = (
    "Install R from https://cran.r-project.org, or use ./run, which brings its own. "
    "If R is installed already, set R_HOME to the folder that R.home() gives in R."
)
GET_RPY2 = "With R installed, type: python -m pip install rpy2"
_PACKAGES = ("lme4", "lmerTest", "jsonlite", "emmeans")
_REPORT_VERSIONS = """
cat("\\neyetools", "R", format(getRversion()), "\\n")
for (name in commandArgs(TRUE)) {
  if (requireNamespace(name, quietly = TRUE)) cat("eyetools", name, packageDescription(name)$Version, "\\n")
}
"""


def require_r_home() -> Path:
    """`r_home`, for work that cannot go on without R."""
    home = r_home()
    if home is None:
        raise InputError(f"Mixed models need R, which was not found. {GET_R}")
    return home


def r_home() -> Path | None:
    """The folder of the R that would be used: by R_HOME, else by the PATH, else by Windows' registry."""
    home = os.environ.get("R_HOME") or _r_on_path() or _registered_r()
    if home and (Path(home) / "library" / "base").is_dir():
        return Path(home)
    return None


def _r_on_path() -> str | None:
    program = shutil.which("R")
    if program is None:
        return None
    # A warning may come before the folder.
    lines = _output([program, "RHOME"]).splitlines()
    return lines[-1].strip() if lines else None


def _registered_r() -> str | None:
    """R's installer for Windows leaves the PATH alone, and records its folder for one user or for all."""
    if sys.platform == "win32":
        import winreg

        for hive in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with suppress(OSError), winreg.OpenKey(hive, r"Software\R-core\R") as key:
                folder = winreg.QueryValueEx(key, "InstallPath")[0]
                if (Path(folder) / "bin").is_dir():  # the entry can outlive that R
                    return folder
    return None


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
    home = r_home()
    if home is None:
        return {}
    report = _output([str(home / "bin" / "Rscript"), "-", *_PACKAGES], _REPORT_VERSIONS)
    lines = [line.split() for line in report.splitlines()]
    return {fields[1]: fields[2] for fields in lines if len(fields) == 3 and fields[0] == "eyetools"}


def _output(command: list[str], given: str = "") -> str:
    try:
        return subprocess.run(
            command, input=given, capture_output=True, encoding="utf-8", errors="replace", timeout=120
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
