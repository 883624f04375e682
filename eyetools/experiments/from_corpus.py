"""An experiment's table of measures, from an export or a corpus."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ..corpus import Corpus, Text
from ..design import refuse_reused_ids, told_apart
from ..eyelm.score_tables import UNIT_COLUMNS
from ..factorial import TRANSFORMS
from ..featurize.features import FeatureOptions, features_of_source
from ..featurize.word_options import WordOptions
from ..featurize.words import FEATURES
from ..io import find_name, look_up, values_of
from ..ledger import MissingCode, rows_as_read, steps_of
from ..measures import FURTHER_MEASURES, MEASURES
from ..messages import InputError, collect_notes, name_list, note, spell
from ..missing import Missing, refuse_unclear_zeros
from ..prepare import CorpusOptions
from ..prepare.cleaning import Cleaning
from ..prepare.selection import Selection, apply_selection
from ..prepare.variables import shared_by_rows
from ..record import Record
from .computed import REREADING, compute_columns, compute_in_corpus, with_rereading
from .options import TRIAL_MEASURES, Analysis, Choices
from .tallies import Removals


class FromCorpus:
    """A corpus, read once, whose measures can be computed under any cleaning.

    Attributes
    ----------
    absent, codes
        Which numbers of the table stand for missing values, and the codes that have been read already.
    replaced
        The columns that the option `compute` gave new values.
    """

    position = None

    def __init__(self, corpus: Corpus, choices: Choices) -> None:
        """Nothing has been excluded from the corpus yet, and nothing cleaned."""
        self.analysis = choices.analysis
        self._selection = choices.corpus_options.selection
        self._cleaning = choices.corpus_options.cleaning
        self.has_fixations = corpus.fixations is not None
        own_columns = [*_columns_of(corpus), *((*MEASURES, *FURTHER_MEASURES) if self.has_fixations else ())]
        self.replaced = [computation.name for computation in choices.computations if computation.name in own_columns]
        corpus, self._late, self.codes, self._absent = compute_in_corpus(
            corpus, choices.computations, self.analysis.absent
        )
        self.absent = self._absent

        # Readers are told apart before any is excluded.
        assert corpus.readings is not None
        self._rows = _with_distinct_readers(corpus, corpus.readings, self.analysis)
        _check_reader_table(corpus, self._rows, [*choices.factors, *self.analysis.predictors], self.analysis)
        if self.has_fixations:
            self._corpus = replace(corpus, fixations=self._rows)
        else:
            self._rows, codes = _without_codes(corpus, self._rows, self.analysis, self.absent, self._selection)
            self.codes += codes
            self._corpus = replace(corpus, measures=self._rows)
        self.files = (*corpus.files, *choices.further_files)
        self.texts: dict[str, Text] | None = self._corpus.texts()

        known, lacking = _columns_of(corpus), []
        for computation in self._late:
            lacking += [name for name in computation.inputs if not find_name(known, name)]
            known.append(computation.name)
        lacking += [name for name in self.analysis.predictors if not find_name(known, name)]
        self._computed = [name for name in lacking if name in FEATURES]
        of_eyelm = [name for name in lacking if name in UNIT_COLUMNS]
        if of_eyelm:
            self._check_eyelm_column(of_eyelm[0])
            self._computed.append("eyelm")
        if not self._computed:
            self.analysis.refuse_model_options()
        self.per: str | None = self.analysis.per or self._usual_level()
        self.n_rows = 0  # until `table` has made the measures

    def table(self, cleaning: Cleaning | None = None) -> pd.DataFrame:
        """The measures, with their record, after the user's cleaning or another."""
        preparation = CorpusOptions(selection=self._selection, cleaning=cleaning or self._cleaning)
        wanted = FeatureOptions(
            per=self.per,
            add=name_list(self._computed) or "none",
            use_landings=self.analysis.use_landings,
            word_options=WordOptions(lm=self.analysis.lm, language=self.analysis.language or "en"),
            english_is_stated=self.analysis.language == "en",
        )
        table = features_of_source(self._corpus, preparation, wanted)
        table, codes, self.absent = compute_columns(table, self._late, self._absent, "The table of measures")
        if cleaning is None:
            self.n_rows = len(table)
            self.codes += codes
        return with_rereading(table, name_list(self.analysis.measures), self.absent, "The table of measures")

    def removals(self, record: Record, factors: Sequence[str]) -> Removals:
        """What the exclusions and the cleaning removed, but for steps taken before the source was saved."""
        steps = record.steps[len(steps_of(self._corpus.record)) :]
        rows = rows_as_read(self._corpus.record, len(self._rows))
        return Removals(steps, self._rows, rows, self._factor_values(factors))

    def _factor_values(self, factors: Sequence[str]) -> pd.DataFrame:
        """The factors of each fixation. One that varies within a text is left out, as a fixation may be on no word."""
        units, words, readers = self._rows, self._corpus.words, self._corpus.readers
        conditions = pd.DataFrame(index=units.index)
        for name in factors:
            if name in units:
                conditions[name] = units[name]
            elif readers is not None and name in readers:
                conditions[name] = shared_by_rows(units, readers, "reader_id", name)
            elif name in words and (values := shared_by_rows(units, words, "text_id", name)) is not None:
                conditions[name] = values
        return conditions

    def _check_eyelm_column(self, name: str) -> None:
        if not self.has_fixations:
            raise InputError(
                f"{name} follows each reader's path, and the source has no fixations. Give the fixations, or leave "
                "it out."
            )
        if self.analysis.per == "trial":
            raise InputError(f"{name} belongs to a word or a region. Leave it out, or {spell('per', 'trial')}.")
        note(
            "EyeLM knows each word's length, frequency and surprisal, and the reader's path so far. Where the "
            f"conditions differ in those, an effect given {name} is only the difference from what EyeLM expects, and "
            "can shrink or reverse. Report the analysis without it too."
        )

    def _usual_level(self) -> str:
        if self._selection.regions or "region" in self._corpus.words:
            return "reader-region"
        naming = spell("regions", {"target": "5"})
        measures_of_words = set(name_list(self.analysis.measures)) & ({*MEASURES, *REREADING} - set(TRIAL_MEASURES))
        if measures_of_words or self._computed or not self.has_fixations:
            note(f"There are no regions, so every word of a trial is an observation. Name a region as in {naming}.")
            return "reader-word"
        note(
            f"There are no regions, so whole trials are analysed. Name a region as in {naming}, or take every word "
            f"with {spell('per', 'reader-word')}."
        )
        return "trial"


def _columns_of(corpus: Corpus) -> list[str]:
    return [
        str(name) for table in (corpus.words, corpus.readings, corpus.readers) if table is not None for name in table
    ]


def _with_distinct_readers(corpus: Corpus, rows: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """The rows with a new `reader_id` wherever one id stands for several readers.

    Not if a table of readers must still match the ids, or if the user's readers are in another column.
    """
    if corpus.readers is not None or analysis.reader:
        return rows
    between = filter(None, (find_name(rows, name) for name in name_list(analysis.between_readers)))
    return rows.assign(reader_id=told_apart(rows["reader_id"], rows, list(between)))


def _check_reader_table(corpus: Corpus, rows: pd.DataFrame, predictors: list[str], analysis: Analysis) -> None:
    """A corpus has one row of readers for each id, which cannot describe several people."""
    if corpus.readers is not None and any(find_name(corpus.readers, name) for name in predictors):
        between = [name for name in name_list(analysis.between_readers) if find_name(rows, name)]
        refuse_reused_ids(rows, ["reader_id"], "reader_id", between, "the table of readers")


def _without_codes(
    corpus: Corpus, rows: pd.DataFrame, analysis: Analysis, absent: Missing, selection: Selection
) -> tuple[pd.DataFrame, list[MissingCode]]:
    """The words' measures with their codes for missing values read, since a sum over a region would hide those."""
    codes = []
    is_summed = _in_longer_regions(corpus, rows, selection) & (analysis.per != "reader-word")
    for name in analysis.measures_among(rows.columns):
        column = find_name(rows, name)
        if column is None:
            continue
        values = values_of(rows[column], str(corpus.record.get("source")))
        is_code = absent.flags(values)
        codes += MissingCode.count(values[is_code])
        values = values.mask(is_code)
        if is_summed.any() and _zeros_are_missing(values[is_summed], analysis):
            values = values.mask(is_summed & (values == 0))
        rows = rows.assign(**{column: values})
    return rows, codes


def _in_longer_regions(corpus: Corpus, rows: pd.DataFrame, selection: Selection) -> pd.Series:
    """Which rows are of a word in a region of several words."""
    with collect_notes(quiet=True):
        words = apply_selection(corpus, Selection(regions=selection.regions)).words
    if "region" not in words:
        return pd.Series(False, index=rows.index)
    sizes = words.groupby(["text_id", "region"], observed=True)["word_index"].transform("size")
    return look_up(rows, words.assign(size=sizes).set_index(["text_id", "word_index"])[["size"]])["size"] > 1


def _zeros_are_missing(values: pd.Series, analysis: Analysis) -> bool:
    """What a measure's zeros mean, by its limits or its transform. Where that is unclear, the user is asked."""
    bounds = analysis.absent.bounds()
    with_limits = find_name(bounds, str(values.name))
    if with_limits and bounds[with_limits][0] > 0:
        return True
    with_transform = find_name(analysis.transforms, str(values.name))
    if with_transform:
        return TRANSFORMS[analysis.transforms[with_transform]].needs_positive
    refuse_unclear_zeros(values[values >= 0])
    return False
