"""Saving a fit. Either every output asked for is written, or none is."""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..io import TABLE_SUFFIXES, Outputs, check_folder, check_output, write_table
from ..messages import InputError, require_choice, spell
from ..paths import user_path
from . import frames, render, report
from .document import Picture
from .frames import Result
from .session import Session

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURES = (".png", ".svg", ".pdf")
_SUFFIXES = (*TABLE_SUFFIXES, *render.SUFFIXES, ".json", *_FIGURES, ".rds", ".r")
_FOLDER = ("report.html", *(f"model.{end}" for end in ("csv", "txt", "json", "md", "tex", "docx", "rds", "R")))
_EXTRAS = ("coefficients.png", "residuals.png", "curves.png", "model.data.csv", "means.csv", "pairs.csv", "curves.csv")
_KIND = "mixed model"
_BRIEF_REPORTS = {".txt": report.screen_report, ".md": report.tables_report, ".tex": report.floats_report}


def as_text(result: Result) -> str:
    """The tables as they are printed."""
    return render.as_text(report.screen_report(result))


def as_json(result: Result) -> str:
    """Every number in full."""
    return json.dumps(result, indent=2, default=str)


def check_outputs(
    paths: Iterable[str | Path], residual_plot: str | Path | None = None, inputs: Iterable[str | Path] = ()
) -> None:
    """Refuse outputs that cannot be written or would replace an input. Call it before the fit."""
    inputs = list(inputs)
    targets = [user_path(residual_plot)] if residual_plot else []
    check_output(residual_plot, inputs, _FIGURES)
    for path in (user_path(path) for path in paths):
        check_output(path, inputs, None if _is_folder(path) else _SUFFIXES)
        if _is_folder(path):
            if path.is_file():
                raise InputError(f"{path} is a file. Name a folder, or a file with an extension such as .csv or .html.")
            check_folder(path, _KIND, (*_FOLDER, *_EXTRAS), inputs)
            files = [path / name for name in (*_FOLDER, *_EXTRAS)]
        else:
            files = [path, _script_data(path)] if _is_script(path) else [path]
        for file in filter(Path.exists, files):
            check_output(file, inputs, _SUFFIXES)
        if _is_script(path):
            _check_script_data(path)
        targets += files
    if len({target.resolve() for target in targets}) < len(targets):
        raise InputError("Two outputs would be written to the same file. Give each its own name.")


def save(
    result: Result, session: Session, paths: Iterable[str | Path], residual_plot: str | Path | None, inputs: list[Path]
) -> None:
    """Write every output beside its place, and move them all there once the last is done."""
    targets = [user_path(path) for path in paths]
    check_outputs(targets, residual_plot, inputs)
    with Outputs() as outputs:
        for path in targets:
            if _is_folder(path):
                _write_folder(result, session, outputs.folder(path, _KIND, inputs))
            else:
                _write(result, session, outputs.file(path))
            if _is_script(path):
                outputs.file(_script_data(path)).write_bytes(session.ask("script_data"))
        if residual_plot:
            _write_figure(result, session, "residuals", outputs.file(residual_plot))


def draw(result: Result, session: Session, kind: str) -> "Figure":
    """The plot of the `coefficients`, the `residuals` or the `curves`."""
    from . import plots

    if require_choice("The plot", kind, ("coefficients", "residuals", "curves")) not in _kinds(result):
        raise InputError(f"The model has no curves. Fit it with {spell('curve', 'COLUMN')}.")
    if kind != "residuals":
        return (plots.curve_plot if kind == "curves" else plots.coefficient_plot)(result)
    return plots.residual_plot(result, pd.DataFrame(session.ask("residuals"), dtype="float64"))


def _kinds(result: Result) -> list[str]:
    """The model's plots. The first is the one that a figure's file gets."""
    return [*["curves"] * bool(result.get("curves")), "coefficients", "residuals"]


def _is_folder(path: Path) -> bool:
    return not path.suffix or path.is_dir()


def _is_script(path: Path) -> bool:
    return path.suffix.lower() == ".r" and not _is_folder(path)


def _script_data(script: Path) -> Path:
    return script.with_suffix(".data.csv")


def _check_script_data(script: Path) -> None:
    """The user did not name the file of a script's data, so only that of an earlier script may be replaced."""
    data = _script_data(script)
    if data.exists() and not (script.is_file() and data.name.encode() in script.read_bytes()):
        raise InputError(
            f"The data of {script} would replace {data}, which is not from an earlier {script.name}. Choose another "
            "name, or move that file away."
        )


def _write_folder(result: Result, session: Session, folder: Path) -> None:
    for name in _FOLDER:
        _write(result, session, folder / name)
    (folder / "model.data.csv").write_bytes(session.ask("script_data"))
    for kind in _kinds(result):
        _write_figure(result, session, kind, folder / f"{kind}.png")
    for name in ("means", "pairs", "curves"):
        write_table(frames.flagged(frames.frame(result, name), result), folder / f"{name}.csv")


def _write(result: Result, session: Session, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        write_table(frames.tidy(result), path)
    elif suffix in _BRIEF_REPORTS:
        render.write(_BRIEF_REPORTS[suffix](result), path)
    elif suffix in render.SUFFIXES:
        pictures = [
            Picture(kind.title(), draw(result, session, kind), kind, report.figure_note(result, kind))
            for kind in _kinds(result)
        ]
        render.write(report.full_report(result, pictures), path)
    elif suffix in _FIGURES:
        _write_figure(result, session, _kinds(result)[0], path)
    elif suffix == ".json":
        path.write_text(as_json(result) + "\n", encoding="utf-8")
    elif suffix == ".rds":
        path.write_bytes(gzip.compress(session.ask("rds"), 6, mtime=0))
    else:
        path.write_bytes(session.ask("script", data_name=_script_data(path).name, verdict=report.verdict(result)))


def _write_figure(result: Result, session: Session, kind: str, path: Path) -> None:
    from ..style import save_figure

    save_figure(draw(result, session, kind), path)
