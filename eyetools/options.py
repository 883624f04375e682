"""Options, each declared once with its default and its help.

An option is the default value of a parameter. `takes_options` puts the real default in its place, and adds the option
to the docstring. The shell's flags and R's help pages are made from the same declarations. Options that several
functions share are declared here, and any other in the signature that has it.

Options that belong together are an `option_group`, a frozen dataclass. A public function takes them as keywords, and
turns them into their groups with `parse_options`. From there on, only the groups travel.
"""

import inspect
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar, dataclass_transform, overload

from .messages import require_known

Function = TypeVar("Function", bound=Callable[..., Any])
Group = TypeVar("Group")
Second = TypeVar("Second")
Third = TypeVar("Third")

# Names as the user gives them: "a,b" or a list.
Names = str | Sequence[str] | None
# Pairs as the user gives them: a dict, or NAME=VALUE texts as in the shell.
Pairs = Mapping[str, object] | str | Sequence[str] | None

_END_OF_SECTION = re.compile(r"\n\n(?=[A-Z][\w ]+\n-{3,}\n)|\Z")


@dataclass(frozen=True)
class Option:
    """The declaration of an option.

    Attributes
    ----------
    default, help
        The help must suit the shell, Python and R alike. Where the default is None, it says what then happens.
    metavar
        What stands for the value in the shell's help, such as `FILE`.
    kind
        How the shell reads the value: `int`, `float`, `str` or another function of text. By default, as the default.
    choices
        The values that the shell accepts.
    repeat
        Whether the flag can be given several times, which gives a list.
    shell
        Whether the option has a flag.
    annotation
        The parameter's type, as the docstring gives it.
    """

    default: Any
    help: str
    metavar: str | None = None
    kind: Callable[[str], Any] | None = None
    choices: Iterable[str] = ()
    repeat: bool = False
    shell: bool = True
    annotation: str = ""


def option(default: Any, help: str, metavar: str | None = None, **details: Any) -> Any:
    """Declare an option as a parameter's default. The details are the other attributes of `Option`."""
    return Option(default, help, metavar, **details)


def options_of(owner: Any) -> dict[str, Option]:
    """The options of a function or of a group, by name."""
    return dict(owner.declared_options)


def takes_options(*passed_on: Any) -> Callable[[Function], Function]:
    """Mark a function whose defaults are options. Its `**options` take those of the groups or functions `passed_on`.

    >>> @takes_options()
    ... def sample(size: int = option(10, "How many words to draw.")):
    ...     "Draw words."
    ...     return size
    >>> sample()
    10
    >>> print(sample.__doc__)
    Draw words.
    <BLANKLINE>
    Parameters
    ----------
    size : int, default 10
        How many words to draw.
    """

    def decorate(function: Any) -> Any:
        declared = {
            name: replace(parameter.default, annotation=_type_name(parameter.annotation))
            for name, parameter in inspect.signature(function).parameters.items()
            if isinstance(parameter.default, Option)
        }
        function.__defaults__ = tuple(map(_default, function.__defaults__ or ()))
        function.__kwdefaults__ = {name: _default(value) for name, value in (function.__kwdefaults__ or {}).items()}

        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())
        for owner in passed_on:
            for name, passed in options_of(owner).items():
                if name not in signature.parameters and name not in declared:
                    declared[name] = passed
                    parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=passed.default))
        # So that help() and an editor show every option.
        function.__signature__ = signature.replace(parameters=sorted(parameters, key=lambda parameter: parameter.kind))
        function.declared_options = declared
        function.__doc__ = _with_parameters(inspect.cleandoc(function.__doc__ or ""), declared)
        return function

    return decorate


@dataclass_transform()
def option_group(group: type[Group]) -> type[Group]:
    """Make a frozen dataclass of a class whose defaults are options, so that they can travel together.

    A field whose default is another group, as in `cleaning: Cleaning = Cleaning()`, brings that group's options along.
    """
    declared: dict[str, Option] = {}
    for name, value in list(vars(group).items()):
        if isinstance(value, Option):
            declared[name] = replace(value, annotation=_type_name(group.__annotations__[name]))
            setattr(group, name, value.default)
        elif _is_group(value):
            declared |= options_of(value)
    group.declared_options = declared  # type: ignore[attr-defined]
    return dataclass(frozen=True)(group)


@overload
def parse_options(keywords: Mapping[str, object], group: type[Group], /) -> Group: ...
@overload
def parse_options(keywords: Mapping[str, object], a: type[Group], b: type[Second], /) -> tuple[Group, Second]: ...
@overload
def parse_options(
    keywords: Mapping[str, object], a: type[Group], b: type[Second], c: type[Third], /
) -> tuple[Group, Second, Third]: ...
def parse_options(keywords: Mapping[str, object], *groups: type) -> Any:
    """A caller's keywords as one group, or as a tuple of several. A keyword that no group has is refused.

    >>> @option_group
    ... class Sampling:
    ...     size: int = option(10, "How many words to draw.")
    >>> parse_options({"size": 3}, Sampling)
    Sampling(size=3)
    """
    require_known("option", keywords, [name for group in groups for name in options_of(group)])
    parsed = tuple(_filled(group, keywords) for group in groups)
    return parsed[0] if len(parsed) == 1 else parsed


def _filled(group: type, keywords: Mapping[str, object]) -> object:
    values = {}
    for field in fields(group):
        if _is_group(field.default):
            values[field.name] = _filled(type(field.default), keywords)
        elif field.name in keywords:
            values[field.name] = keywords[field.name]
    return group(**values)


def as_keywords(group: Any) -> dict[str, Any]:
    """A group's options as the keywords that would give it, for a record or a request to R."""
    keywords: dict[str, Any] = {}
    for field in fields(group):
        value = getattr(group, field.name)
        if _is_group(value):
            keywords |= as_keywords(value)
        else:
            keywords[field.name] = value
    return keywords


def changed_options(group: Any) -> dict[str, Any]:
    """Those of `as_keywords` that are not at their defaults."""
    declared = options_of(group)
    changed = {}
    for name, value in as_keywords(group).items():
        # A value may be a table, which cannot be compared with ==. NumPy's single values have no dimensions.
        is_plain = isinstance(value, str | int | float | tuple | None) or getattr(value, "ndim", None) == 0
        if name in declared and not (is_plain and value == declared[name].default):
            changed[name] = value
    return changed


def _is_group(value: object) -> bool:
    return hasattr(type(value), "declared_options")


def _default(value: Any) -> Any:
    return value.default if isinstance(value, Option) else value


def _type_name(annotation: Any) -> str:
    name = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"(\w+\.)+", "", name).replace(" | None", "").replace(" | ", " or ").replace("Any", "object")


def _with_parameters(docstring: str, declared: dict[str, Option]) -> str:
    """Add the options to the section Parameters, which a docstring needs only for its required arguments."""
    entries = ""
    for name, entry in declared.items():
        kind = "{" + ", ".join(map(repr, entry.choices)) + "}" if entry.choices else entry.annotation
        default = "optional" if entry.default is None else f"default {entry.default!r}"
        entries += f"\n{name} : {kind}, {default}\n" + textwrap.indent(textwrap.fill(entry.help, 112), "    ")
    start = docstring.find("Parameters\n---")
    if start < 0:
        start, entries = 0, "\n\nParameters\n----------" + entries
    end = next(_END_OF_SECTION.finditer(docstring, start)).start()
    return docstring[:end] + entries + docstring[end:]


DEFAULT_LM = "openai-community/gpt2"
DEFAULT_BERT = "google-bert/bert-base-cased"
NATS_IN = {"bits": math.log(2), "nats": 1.0}

LM = option(DEFAULT_LM, "The causal language model: its name on Hugging Face, or a folder.", "NAME")
BERT = option(DEFAULT_BERT, "The masked language model for the cosines: its name on Hugging Face, or a folder.", "NAME")
EYELM = option(None, "The folder of a trained EyeLM. By default, the bundled model.", "DIR")
USE_LANDINGS = option(False, "Let EyeLM see where in each word the eyes landed, and so each launch site.")
UNIT = option("bits", "The unit of surprisal, entropy and predictability.", choices=tuple(NATS_IN))
LANGUAGE = option(None, "The language of the texts, such as de. By default the corpus's, or else en.", "CODE")
FREQUENCIES = option(None, "Your own frequency list, with the columns word and zipf, per_million or count.", "FILE")
VECTORS = option(None, "A text file of word2vec, GloVe or fastText vectors, for vector_cosine.", "FILE")
ENCODING = option(None, "The files' encoding, such as gb18030. UTF-8, UTF-16 and cp1252 are detected.", "NAME")
DECIMAL = option(None, "The decimal mark of the tables' numbers, where it is ambiguous.", choices=(".", ","))
SHEET = option(None, "The sheet of a workbook to read. By default, the first.", "NAME")
SEED = option(0, "The seed of the random numbers.", "N")
DEVICE = option("auto", "Where models run: cpu, cuda, cuda:N or mps. auto takes the fastest.", "DEVICE")
CACHE = option(True, "Keep computed features on disk, and use them again.")
