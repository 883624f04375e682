"""The Beijing Sentence Corpus (Pan, Yan, Richter, Shu and Kliegl, 2022)."""

from ..corpus import Corpus
from ..messages import InputError, spell
from .assemble import assemble
from .parts import Part
from .source import Format, Source

# NW is a word's position, whereas the fixations' nw is the number of words in the sentence.
_WORDS = {"text_id": ["SN"], "word_index": ["NW"], "word": ["WORD"]}
_FIXATIONS = {"reader_id": ["id"], "text_id": ["sn"], "word_index": ["wn"], "landing": ["fl"], "duration": ["dur"]}


def _is_fixations(part: Part) -> bool:
    return part.has("id", "sn", "wn", "fl", "dur") and not part.has("word_index")


def _is_words(part: Part) -> bool:
    return part.has("SN", "NW", "WORD") and not part.has("word_index") and not _is_fixations(part)


def _matches(source: Source) -> bool:
    return any(_is_fixations(part) or _is_words(part) for part in (*source.parts, source.words) if part)


def _read(source: Source) -> Corpus:
    """Read the table of words and, if they are there, the fixations."""
    fixation_part, word_part = _find_fixations(source), _find_words(source)
    fixations = None
    if fixation_part:
        fixations = source.open([fixation_part], "fixations", _FIXATIONS)
        # The rows are in the order of time.
        trials = fixations.frame.groupby([fixations.column("reader_id"), fixations.column("text_id")])
        fixations = fixations.put("fixation_index", trials.cumcount() + 1)
    words = source.open([word_part], "words", _WORDS)
    return assemble(source, words, fixations, source.open_readers(), language="zh")


def _find_fixations(source: Source) -> Part | None:
    """The fixations. The download has them in a zip file, which unpacks to a folder."""
    if parts := source.find("fixations", _is_fixations):
        return parts[0]
    if source.folder:
        files = [*source.folder.glob("BSC.EMD/BSC.EMD.txt"), *source.folder.glob("BSC.EMD.zip")]
        return source.part(files[0]) if files else None
    return None if source.lone in source.find("words", _is_words) else source.lone


def _find_words(source: Source) -> Part:
    """The table of words, which may also lie beside the source, or beside the folder that holds it."""
    if parts := source.find("words", _is_words):
        return parts[0]
    if source.path:
        for folder in (source.path.parent, source.path.absolute().parent.parent):
            if files := list(folder.glob("BSC.Word.Info*.xlsx")):
                return source.part(files[0])
    raise InputError(
        "The Beijing Sentence Corpus needs BSC.Word.Info.v2.xlsx. Put it in one folder with BSC.EMD.txt and "
        f"give that folder, or add it with {spell('words')}."
    )


FORMAT = Format("bsc", _matches, _read)
