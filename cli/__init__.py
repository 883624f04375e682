"""The `eyetools` command. Each command parses its arguments, calls the library and prints."""

import io
import sys
from typing import Any

import click

from eyetools import InputError, __version__
from eyetools.messages import called_from
from eyetools.stopping import stopping_as_ctrl_c

from .analyze import analyze
from .cmcl import cmcl
from .describe import describe
from .eyelm import eyelm
from .features import cache, convert, features
from .inspect import inspect
from .lmer import compare, lmer
from .power import power
from .start import demo, doctor, example


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def main(self, *args: Any, **settings: Any) -> Any:
        # On Windows a pipe or a file would get the locale's code page, which lacks most of Unicode.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        # On Windows click would expand *, $ and % in every argument, and turn the %% of a condition into %.
        return super().main(*args, windows_expand_args=False, **settings)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with called_from("shell"), stopping_as_ctrl_c():
                return super().invoke(ctx)
        except InputError as error:
            raise _Failure(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly on `eyetools ... | head`
        except OSError as error:
            cause = error.strerror or str(error)
            if error.filename:
                cause = f"{error.filename}: {cause}"
            raise _Failure(f"{cause}. Check the path, its permissions and the disk.") from error


@click.group(
    cls=_Commands,
    commands=[
        analyze,
        cache,
        cmcl,
        compare,
        convert,
        demo,
        describe,
        doctor,
        example,
        eyelm,
        features,
        inspect,
        lmer,
        power,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="eyetools")
def main() -> None:
    """From texts and an eye tracker's export to a mixed-model table.

    \b
    Example:
      eyetools features my-study/ -o table.csv
      eyetools lmer table.csv --formula "log(nfd) ~ surprisal + (1|reader_id) + (1|text_id/word_index)"
    """
