"""The methods of a factorial experiment: its design and its measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...estimates import Estimates
from ...factorial import TRANSFORMS, Correction, Factorial, MeasureFit
from ...ledger import MISSING_NAMES, TRIM_NAMES, Ledger
from ...measures import KINDS, Measure, our_name
from ...record import Record
from ..document import italic, styled
from ..labels import Labels
from ..wording import capital, counted, percent, series
from .data import computed_sentences, id_sentences
from .losses import limit_sentences, reason_aside, share_lost

# What an observation is, by the option `per`.
_UNITS = {"reader-region": "region", "reader-word": "word", "trial": "trial"}


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """What was done in the analysis of an experiment.

    Attributes
    ----------
    record, n_rows
        How the table was made, and its rows before any were left out here.
    per
        What a row is, if the table was made here from fixations. Only then are our definitions known to hold.
    sizes
        The numbers of readers and of items, by `reader` and `item`.
    within
        For each factor, which of `reader` and `item` it varies within.
    computed, replaced
        Each NAME=EXPRESSION of the option `compute` with its name, and the columns that had other values before.
    inputs
        The columns that each computed column was made from, in the order in which they were made.
    random
        The random terms that each region and measure started from, as the option takes them.
    repeated, trim_sd, simplify
        The options of those names.
    """

    factorial: Factorial
    fits: Sequence[MeasureFit]
    ledger: Ledger
    correction: Correction
    labels: Labels
    record: Record
    n_rows: int
    per: str | None
    sizes: Mapping[str, int]
    within: Mapping[str, Sequence[str]]
    repeated: bool
    trim_sd: float | None
    computed: Mapping[str, str]
    inputs: Sequence[tuple[str, Sequence[str]]]
    replaced: Sequence[str]
    random: Mapping[tuple[str, str], str]
    simplify: bool
    versions: Mapping[str, str]

    @property
    def fitted(self) -> list[Estimates]:
        """The estimates of the models that could be fitted."""
        return [fit.estimates for fit in self.fits if fit.estimates]

    @property
    def has_overall_tests(self) -> bool:
        """Whether some effect has several contrasts, and was tested as a whole."""
        return any(self.factorial.unplanned(estimates.factorial.tests) for estimates in self.fitted)

    @property
    def further_tables(self) -> list[str]:
        """The tables of results that follow those of the models."""
        return []

    @property
    def table_numbers(self) -> dict[str, str]:
        """The number of each table that has something in it, such as `Table 2`."""
        has_rows = {
            "means": True,
            "models": bool(self.fitted),
            "tests": self.has_overall_tests,
            **dict.fromkeys(self.further_tables, True),
            "random": bool(self.fitted),
            "losses": any(tally.n_lost for tally in self.ledger.tallies),
        }
        shown = [name for name in has_rows if has_rows[name]]
        return {name: f"Table {place}" for place, name in enumerate(shown, 1)}

    def mention(self, table: str) -> str:
        """A reference to a table in running text."""
        return styled("mention", self.table_numbers[table])


# The design


def design_sentences(done: Procedure) -> list[str]:
    """The factors, what they vary within, and who read what."""
    factorial, labels = done.factorial, done.labels
    sentences = [_crossing_sentence(done), *_within_sentences(done)]
    for name, levels in factorial.factors.items():
        if len(levels) == 1:
            sentences.append(f"{capital(labels.column(name))} had only the level {levels[0]}, and could not be tested.")
    sentences += id_sentences(factorial.design.between_readers, factorial.design.between_items, labels)
    if done.repeated:
        sentences.append("Readers read the same items more than once.")
    return sentences


def _crossing_sentence(done: Procedure) -> str:
    factors = done.factorial.varied
    descriptions = []
    for name, levels in factors.items():
        descriptions.append(f"{done.labels.column(name)} ({', '.join(done.labels.level(name, x) for x in levels)})")
    if len(factors) > 1:
        shape = " × ".join(str(len(levels)) for levels in factors.values())
        design = f"The {shape} design crossed {series(descriptions)}"
    else:
        design = f"The design had one factor, {descriptions[0]}"
    sizes = series(counted(size, role) for role, size in done.sizes.items())
    return f"{design}, and the analysis covered {sizes}."


def _within_sentences(done: Procedure) -> list[str]:
    """A sentence for each way in which factors vary, such as within readers and between items."""
    names_by_way: dict[str, list[str]] = {}
    for factor in done.factorial.varied:
        ways = [f"within {role}s" if role in done.within[factor] else f"between {role}s" for role in done.sizes]
        names_by_way.setdefault(series(ways), []).append(done.labels.column(factor))
    sentences = []
    for way, names in names_by_way.items():
        if len(names_by_way) > 1 or len(names) == 1:
            subject = capital(series(names))
        else:
            subject = "Both factors" if len(names) == 2 else "All factors"
        sentences.append(f"{subject} varied {way}.")
    return sentences


def computed_column_sentences(done: Procedure) -> list[str]:
    """How measures were computed. Code for factors, ids and flags would clutter a paper, and is in the appendix."""
    of_measures = [text for text, name in done.computed.items() if name in done.factorial.measures]
    sentences = computed_sentences(of_measures, done.labels, done.replaced)
    if len(of_measures) < len(done.computed):
        sentences.append("The appendix lists every column that we computed from the data’s own.")
    return sentences


def removed_fixation_sentences(done: Procedure) -> list[str]:
    """What became of a word's measures when one of its fixations was removed."""
    if not done.per or not any(step.step in ("drop_long", "drop_blinks") for step in done.ledger.steps):
        return []
    return [
        "A word whose fixation was removed for its length or for a blink still counted as fixated, and each time "
        "that the fixation was part of was missing."
    ]


# The measures


def measure_sentences(done: Procedure) -> list[str]:
    """The measures and regions, and the values that each model left out."""
    ledger = done.ledger
    sentences = [_definitions_sentence(done)]
    n_unplaced = _n_lost(ledger, "no_condition")
    if n_unplaced:
        sentences.append(f"We set aside {counted(n_unplaced, 'observation')} that belonged to no condition or region.")
    if _n_lost(ledger, "missing"):
        sentences.append(_missing_sentence(done))
    for code in ledger.codes:
        if code.value == 0 and our_name(code.column) == "rereading":
            name = capital(done.labels.column(code.column))
            sentences.append(f"{name} was analysed only where there was any rereading.")
    sentences += limit_sentences(ledger, done.labels)
    n_not_positive = _n_lost(ledger, "not_positive")
    if n_not_positive:
        sentences.append(f"We left out {counted(n_not_positive, 'value')} of 0 or less, which have no logarithm.")
    lacking = dict.fromkeys(tally.rule for tally in ledger.tallies_of("missing_covariate"))
    if lacking:
        sentences.append(f"Observations that lacked {series(map(done.labels.column, lacking), 'or')} were left out.")
    if ledger.tallies_of("trim"):
        sentences.append(_trim_sentence(done))
    sentences.append("The means and the models rest on the same observations.")
    if "losses" in done.table_numbers:
        n_uneven = sum(tally.is_uneven for tally in ledger.tallies)
        steps = counted(n_uneven, "step", spell_out=True)
        uneven = f"; at {steps}, the conditions lost uneven shares" if n_uneven else ""
        sentences.append(f"{done.mention('losses')} counts the losses{uneven}.")
    return sentences


def _n_lost(ledger: Ledger, step: str) -> int:
    return sum(tally.n_lost for tally in ledger.tallies_of(step))


def _known_kinds(done: Procedure) -> dict[str, Measure]:
    """The measures that were computed here, and so follow our definitions."""
    own = [name for name in done.factorial.measures if name in KINDS and name not in done.replaced]
    return {name: KINDS[name] for name in own if done.per}


def _definitions_sentence(done: Procedure) -> str:
    factorial, labels = done.factorial, done.labels
    kinds = _known_kinds(done)
    measures = []
    for name in factorial.measures:
        if name in kinds and kinds[name].definition:
            measures.append(f"{labels.column(name)} ({kinds[name].definition.format(_UNITS[str(done.per)])})")
        else:
            measures.append(labels.column(name))
    if not factorial.has_regions:
        where = ""
    elif len(factorial.regions) == 1:
        where = f" in {labels.region(factorial.regions[0])}"
    else:
        names = ", ".join(labels.level("region", name) for name in factorial.regions)
        where = f" in each of {counted(len(factorial.regions), 'region', spell_out=True)} ({names})"
    return f"We analysed {counted(len(measures), 'measure', spell_out=True)}{where}: {series(measures)}."


def _missing_sentence(done: Procedure) -> str:
    shares = [tally.n_lost / tally.n_before for tally in done.ledger.tallies_of("missing") if tally.n_lost]
    least, most = percent(min(shares), 1), percent(max(shares), 1)
    span = least if least == most else f"{least} to {most}"
    causes = [kind.missing_when for kind in _known_kinds(done).values() if kind.missing_when]
    example = f", as when {causes[0].format(_UNITS[str(done.per)])}" if causes and done.per != "trial" else ""
    return (
        f"Where a measure had no value{example}, the observation was left out of it ({span} of observations)"
        f"{reason_aside(done.ledger, MISSING_NAMES)}."
    )


def _trim_sentence(done: Procedure) -> str:
    factorial = done.factorial
    cells = ["condition" if name in factorial.factors else done.labels.column(name) for name in factorial.trim_by]
    scales = {TRANSFORMS[factorial.measures[name]].scale for name in factorial.times}
    scale = f" ({scales.pop() if len(scales) == 1 else 'on the scale of each model'}, for times)" if scales else ""
    n_before = sum(tally.n_before for tally in done.ledger.tallies_of("trim"))
    return (
        f"We trimmed values more than {done.trim_sd:g} {italic('SD')}{scale} from the mean of their "
        f"{series(dict.fromkeys(cells))} ({share_lost(_n_lost(done.ledger, 'trim'), n_before)})"
        f"{reason_aside(done.ledger, TRIM_NAMES)}."
    )
