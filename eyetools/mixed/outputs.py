"""Saving a fit. Either every output asked for is written, or none is."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..arguments import require_choice
from ..errors import InputError
from ..tables import TABLE_SUFFIXES, check_output, replacing, replacing_folder, write_table
from . import frames, layout, render
from .bridge import Session
from .frames import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TEXTS: dict[str, Callable[[Result], str]] = {
    ".txt": render.as_text,
    ".json": render.as_json,
    ".md": render.as_markdown,
    ".tex": render.as_latex,
}
_FIGURES = (".png", ".svg", ".pdf")
_SUFFIXES = (*TABLE_SUFFIXES, *_TEXTS, ".html", *_FIGURES, ".rds", ".r")
_FOLDER = ("model.csv", "model.txt", "model.json", "model.md", "model.tex", "report.html", "model.rds", "model.R")
_EXTRAS = ("coefficients.png", "residuals.png", "model.data.csv", "means.csv", "pairs.csv")


def check_outputs(
    paths: Iterable[str | Path], residual_plot: str | Path | None = None, inputs: Iterable[str | Path] = ()
) -> None:
    """Refuse outputs that cannot be written or would replace an input. Call it before the fit."""
    inputs = list(inputs)
    targets = [Path(residual_plot).expanduser()] if residual_plot else []
    check_output(residual_plot, inputs, _FIGURES)
    for path in (Path(path).expanduser() for path in paths):
        check_output(path, inputs, None if _is_folder(path) else _SUFFIXES)
        if _is_folder(path):
            if path.is_file():
                raise InputError(f"{path} is a file. Name a folder, or a file with an extension such as .csv or .html.")
            files = [path / name for name in (*_FOLDER, *_EXTRAS)]
        else:
            files = [path, _script_data(path)] if path.suffix.lower() == ".r" else [path]
        for file in filter(Path.exists, files):
            check_output(file, inputs, _SUFFIXES)
        targets += files
    if len({target.resolve() for target in targets}) < len(targets):
        raise InputError("Two outputs would be written to the same file. Give each its own name.")


def save(
    result: Result, session: Session, paths: Iterable[str | Path], residual_plot: str | Path | None, inputs: list[Path]
) -> None:
    """Write every output beside its place, and move them all there once the last is done."""
    targets = [Path(path).expanduser() for path in paths]
    check_outputs(targets, residual_plot, inputs)
    with ExitStack() as outputs:
        for path in targets:
            if _is_folder(path):
                _write_folder(result, session, outputs.enter_context(replacing_folder(path)))
                continue
            scratch = outputs.enter_context(replacing(path))
            _write(result, session, scratch)
            if path.suffix.lower() == ".r":
                _script_data(scratch).replace(outputs.enter_context(replacing(_script_data(path))))
        if residual_plot:
            _write_figure(result, session, "residuals", outputs.enter_context(replacing(residual_plot)))


def draw(result: Result, session: Session, kind: str) -> "Figure":
    """The plot of the `coefficients` or of the `residuals`."""
    from . import plots

    if require_choice("The plot", kind, ("coefficients", "residuals")) == "coefficients":
        return plots.coefficient_plot(result)
    return plots.residual_plot(result, pd.DataFrame(session.ask("residuals"), dtype="float64"))


def _is_folder(path: Path) -> bool:
    return not path.suffix or path.is_dir()


def _script_data(script: Path) -> Path:
    return script.with_suffix(".data.csv")


def _write_folder(result: Result, session: Session, folder: Path) -> None:
    for name in _FOLDER:
        _write(result, session, folder / name)
    for kind in ("coefficients", "residuals"):
        _write_figure(result, session, kind, folder / f"{kind}.png")
    # Written even when empty, so that an earlier model's cannot be taken for this one's.
    for name in ("means", "pairs"):
        write_table(frames.flagged(frames.frame(result, name), result), folder / f"{name}.csv")


def _write(result: Result, session: Session, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        write_table(frames.tidy(result), path)
    elif suffix in _TEXTS:
        path.write_text(_TEXTS[suffix](result).rstrip() + "\n", encoding="utf-8")
    elif suffix in _FIGURES:
        _write_figure(result, session, "coefficients", path)
    elif suffix == ".html":
        path.write_text(_report(result, session), encoding="utf-8")
    elif suffix == ".rds":
        session.ask("rds", path=str(path))
    else:
        session.ask("script", path=str(path), data_name=_script_data(path).name, verdict=layout.verdict(result))


def _write_figure(result: Result, session: Session, kind: str, path: Path) -> None:
    from ..figures import save_figure

    save_figure(draw(result, session, kind), path)


def _report(result: Result, session: Session) -> str:
    from ..figures import figure_bytes

    kinds = ("coefficients", "residuals")
    return render.as_html(result, {kind.title(): figure_bytes(draw(result, session, kind)) for kind in kinds})
