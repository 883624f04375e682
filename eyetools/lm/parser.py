"""Finding and loading one of spaCy's pipelines. spaCy is optional, and is imported only here."""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import sys
from functools import lru_cache
from importlib import invalidate_caches, metadata
from pathlib import Path
from typing import TYPE_CHECKING

from ..messages import InputError, caller, listing, spell
from ..paths import user_path

if TYPE_CHECKING:
    from spacy.language import Language

_WEB_LANGUAGES = ("en", "zh")
_NEWS_LANGUAGES = (
    *("ca", "da", "de", "el", "es", "fi", "fr", "hr", "it", "ja", "ko"),
    *("lt", "mk", "nb", "nl", "pl", "pt", "ro", "ru", "sl", "sv", "uk"),
)
_SPACY_CODES = {"no": "nb"}
# The names of spaCy's own pipelines, which it can download.
_PUBLISHED = re.compile(r"[a-z]{2}_(core|dep)_(web|news)_(sm|md|lg|trf)")


def default_pipeline(language: str) -> str:
    """spaCy's small pipeline for a language.

    >>> default_pipeline("en"), default_pipeline("no")
    ('en_core_web_sm', 'nb_core_news_sm')
    """
    code = _SPACY_CODES.get(language, language)
    if code in _WEB_LANGUAGES:
        return f"{code}_core_web_sm"
    if code in _NEWS_LANGUAGES:
        return f"{code}_core_news_sm"
    raise InputError(
        f"spaCy has no pipeline of its own for the language {language}. Name one that you have installed, or its "
        f"folder, with {spell('spacy')}."
    )


def installed_pipelines() -> list[str]:
    """Their names in order, found without importing spaCy."""
    return sorted({entry.name for entry in metadata.entry_points(group="spacy_models")})


def load_pipeline(named: str | Path | None, language: str) -> Language:
    """The pipeline that the user named, or else the language's. It is never downloaded."""
    name = default_pipeline(language) if named is None else str(named)
    invalidate_caches()  # the user may just have installed it, from within this session
    try:
        from spacy.util import is_package
    except ImportError as error:
        steps = ["pip install spacy", *([f"spacy download {name}"] if _PUBLISHED.fullmatch(name) else [])]
        raise InputError(
            f"pos and dependency need spaCy, which is optional and cannot be loaded ({error}). {how_to_run(*steps)}"
        ) from error

    folder = user_path(name)
    if (folder / "config.cfg").is_file():
        pipeline = _read(folder)
    elif name.isidentifier() and is_package(name):
        pipeline = _read_installed(name)
    else:
        raise InputError(_lack_of_pipeline(name, language))
    if pipeline.lang not in (_SPACY_CODES.get(language, language), "xx"):  # xx stands for many languages
        raise InputError(
            f"The pipeline {name} is for the language {pipeline.lang}, and the texts are taken to be in {language}. "
            f"Say {spell('language', pipeline.lang)}, or choose another with {spell('spacy')}."
        )
    return pipeline


def _lack_of_pipeline(name: str, language: str) -> str:
    if _PUBLISHED.fullmatch(name):
        message = f"spaCy's pipeline {name} is not installed. {how_to_run(f'spacy download {name}')}"
    else:
        message = f"{name} is neither an installed pipeline of spaCy nor a folder with one. Check the name on spacy.io."
    prefix = f"{_SPACY_CODES.get(language, language)}_"
    installed = [pipeline for pipeline in installed_pipelines() if pipeline.startswith(prefix)]
    if installed:
        message += f"\nWith {spell('spacy')} you can name one that you have: {listing(installed)}."
    return message


def how_to_run(*steps: str) -> str:
    """What to type so that this very Python runs some modules, such as `pip install spacy`, with a line for each.

    The Python is named by its path, since the one on the PATH is seldom the one that R or `./run` uses.
    """
    if caller() == "r":
        python = json.dumps(sys.executable, ensure_ascii=False)
        return "\n  ".join(["Type this, and restart R:", *(f'system2({python}, "-m {step}")' for step in steps)])
    python = subprocess.list2cmdline([sys.executable]) if sys.platform == "win32" else shlex.quote(sys.executable)
    return "\n  ".join(["In a terminal, type:", *(f"{python} -m {step}" for step in steps)])


@lru_cache(maxsize=2)
def _read_installed(name: str) -> Language:
    return _read(name)


def _read(source: str | Path) -> Language:
    import spacy

    try:
        return spacy.load(source, exclude=["ner", "lemmatizer"])  # these change no tag and no head
    except Exception as error:  # a pipeline is a package, and fails in its own ways
        reason = str(error).strip().split("\n")[0][:200] or type(error).__name__
        raise InputError(f"The pipeline {source} cannot be loaded: {reason} Install it again.") from error


def pipeline_record(pipeline: Language) -> dict[str, str]:
    """What an output's record says of a pipeline."""
    return {"name": f"{pipeline.lang}_{pipeline.meta['name']}", "revision": str(pipeline.meta["version"])}
