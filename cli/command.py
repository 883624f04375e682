"""What the commands share: flags made from the library's options, reading SOURCE, and writing a table."""

import sys
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import eyetools
from eyetools.messages import flag
from eyetools.options import Option, options_of

if TYPE_CHECKING:  # `eyetools --help` does not wait for pandas
    import pandas as pd

output_table = click.option(
    "-o", "--output", metavar="OUT", help="A .csv, .tsv, .parquet or .xlsx file. By default, standard output."
)
output_folder = click.option("-o", "--output", required=True, metavar="DIR", help="The folder to write.")


def _take_config(ctx: click.Context, _: click.Parameter, path: str | None) -> None:
    """A file's settings stand in for flags that were not given, and are checked as flags are."""
    if path is None:
        return
    from eyetools.config import read_config

    parameters = [parameter for parameter in ctx.command.params if parameter.expose_value]
    by_key = {str(parameter.name): parameter for parameter in parameters}
    # A key can also be a flag, which need not be spelt like its parameter.
    for parameter in parameters:
        by_key[parameter.opts[-1].lstrip("-").replace("-", "_")] = parameter
    settings = read_config(path, by_key)
    ctx.default_map = {str(by_key[key].name): _as_typed(value, by_key[key]) for key, value in settings.items()}
    ctx.meta["config"] = path


def _as_typed(value: object, parameter: click.Parameter) -> str | list[str]:
    """A TOML value as it would follow its flag, where a list has commas and a table is NAME=VALUE pairs."""
    if isinstance(value, dict):
        value = [f"{name}={_as_text(item)}" for name, item in value.items()]
    takes_several = parameter.multiple or parameter.nargs == -1
    if not takes_several:
        return _as_text(value)
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return [_as_text(value)]


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    if isinstance(value, bool):
        return str(value).upper()
    return str(value)


_CONFIG = click.Option(
    ["--config"],
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_take_config,
    help="A TOML file whose keys are this command's flags. A flag given here overrides it.",
)


class Command(click.Command):
    """A command with a flag for each option of a function, beside the parameters that it declares itself.

    The callback receives its own parameters, and only those options that the user gave. With `reads_corpus`, the
    command takes SOURCE and the options of `read_corpus`, and the callback receives `corpus` in their place.
    `options` is a function, such as `lambda: eyetools.features`, so that `eyetools --help` imports nothing heavy.
    """

    def __init__(
        self,
        *args: Any,
        options: Callable[[], object] | None = None,
        without: Collection[str] = (),
        reads_corpus: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(*args, **settings)
        # click has stored `params`. Taking them away lets the property below add the flags on first use.
        self._fixed_params = vars(self).pop("params")
        self._options = options
        self._without = without
        self._reads_corpus = reads_corpus

    @cached_property
    def params(self) -> list[click.Parameter]:  # type: ignore[override]
        params: list[click.Parameter] = []
        if self._reads_corpus:
            params.append(click.Argument(["source"]))
        params += self._fixed_params
        params += [_as_flag(name, option) for name, option in self._flag_options.items()]
        if params:
            params.append(_CONFIG)
        return params

    @cached_property
    def _flag_options(self) -> dict[str, Option]:
        """The options for which flags are made."""
        declared = options_of(self._options()) if self._options else {}
        if self._reads_corpus:
            declared |= options_of(eyetools.read_corpus)
        taken = {"config", *self._without, *(parameter.name for parameter in self._fixed_params)}
        return {name: option for name, option in declared.items() if option.shell and name not in taken}

    def invoke(self, ctx: click.Context) -> Any:
        for name in self._flag_options:
            if ctx.get_parameter_source(name) is ParameterSource.DEFAULT:
                del ctx.params[name]
        if self._reads_corpus:
            _replace_source_with_corpus(ctx.params)
        return super().invoke(ctx)


def _replace_source_with_corpus(params: dict[str, Any]) -> None:
    keywords = {name: params.pop(name) for name in options_of(eyetools.read_corpus) if name in params}
    params["corpus"] = eyetools.read_corpus(params.pop("source"), **keywords)


def _as_flag(name: str, option: Option) -> click.Option:
    if option.default is True:
        on_and_off = f"{flag(name)}/{flag(name, on=False)}"
        return click.Option([on_and_off, name], is_flag=True, default=True, help=f"{option.help} On by default.")
    if option.default is False:
        return click.Option([flag(name), name], is_flag=True, default=False, help=option.help)
    default = option.default
    help_text = option.help
    if option.repeat:
        help_text += " Can be repeated."
        if default is not None:
            default = [default]
    return click.Option(
        ["-o", "--output"] if name == "output" else [flag(name), name],
        type=click.Choice(list(option.choices)) if option.choices else option.kind,
        default=default,
        multiple=option.repeat,
        metavar=option.metavar,
        help=help_text,
        show_default=True,
    )


def check_table_output(output: str | None, *inputs: Iterable[str | Path | None]) -> None:
    """Refuse a bad output before the work. Each of `inputs` is some paths, with None for an option left out."""
    from eyetools.io import check_output

    check_output(output, [path for path in chain(*inputs) if path])


def write_table(table: "pd.DataFrame", output: str | None) -> None:
    """Write a table with its record. Under torchrun, only one process does."""
    from eyetools import io
    from eyetools.compute.torchrun import is_first_rank

    if is_first_rank():
        # Only now is it known which files of a folder were read.
        check_table_output(output, table.attrs["eyetools"].get("files", ()))
        io.write_table(table, output, table.attrs["eyetools"])
        if output:
            click.echo(f"Wrote {len(table):,} rows to {output}.", err=True)


def show_table(table: "pd.DataFrame", output: str | None) -> None:
    """Write a table of results. Without a file, a terminal gets aligned columns and a pipe gets CSV."""
    if output is None and sys.stdout.isatty():
        click.echo(table.astype(object).map(_for_terminal).to_string(index=False))
    else:
        write_table(table, output)


def _for_terminal(value: Any) -> str:
    """A cell as text. A number below 1 keeps four significant digits, so that a small p value never shows as 0."""
    import pandas as pd

    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.4g}" if abs(value) < 1 else str(round(value, 4))
