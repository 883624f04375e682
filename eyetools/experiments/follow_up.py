"""The sentences that follow up a significant interaction with its simple effects."""

from collections.abc import Sequence

from ..factorial import MODERATOR_VALUES
from ..report.document import italic
from ..report.wording import decimals, places_for
from .contrasts import hypothesis_of
from .effects import Effect, SimpleEffect
from .findings import Findings
from .phrases import significance
from .sizes import compared_means, statistics, where_held


def place_of(found: Findings, simple: SimpleEffect, figures: str = "") -> str:
    """Where a simple effect is taken, such as `for delay 120` or `at age 31.5 (+1 SD)`, with `figures` in brackets."""
    if simple.by not in found.factorial.moderators:
        place = f"for {found.labels.condition(simple.by, simple.at)}"
        return f"{place} ({figures})" if figures else place
    n_sds = MODERATOR_VALUES[simple.at]
    moderator = found.factorial.moderators[simple.by]
    value = decimals(moderator.at(n_sds), places_for([moderator.std_dev]))
    which = f"{'+' if n_sds > 0 else '−'}1 {italic('SD')}" if n_sds else "its mean"
    observed = found.observations.loc[simple.fit.rows, simple.by]
    if not observed.min() <= n_sds <= observed.max():
        which += ", beyond the data"
    if figures:
        which += f"; {figures}"
    return f"at {found.labels.column(simple.by)} {value} ({which})"


def follow_up_sentences(found: Findings, interaction: Effect, told: set[SimpleEffect]) -> list[str]:
    """What one coefficient's interaction means. The simple effects that were `told` already are not told again."""
    sentences = []
    for by in _columns_to_hold(found, interaction):
        rest = [contrast for contrast in interaction.contrasts if contrast.column != by]
        simple_effects = [
            simple
            for simple in found.follow_ups
            if simple.follows(interaction) and list(simple.contrasts) == rest and simple.p_adjusted is not None
        ]
        if simple_effects and simple_effects[0] not in told:
            told.update(simple_effects)
            sentences.append(_sentence(found, simple_effects))
    return sentences


def _columns_to_hold(found: Findings, interaction: Effect) -> list[str]:
    """At whose levels the prose gives the rest of an interaction. The table has every way."""
    factorial, columns = found.factorial, interaction.columns
    moderators = [name for name in columns if name in factorial.moderators]
    if moderators:
        # A factor's effect along the moderator, and then the moderator's slope in each condition.
        return [*moderators, *(name for name in columns if len(columns) == 2 and name not in moderators)]

    def priority(name: str) -> tuple[bool, bool, int]:
        is_planned = bool(factorial.hypotheses_of(name))
        return is_planned, "reader" in found.within[name], len(factorial.factors[name])

    # A planned comparison is followed up rather than held, and groups of readers are held. Of equals, the first is.
    return [min(columns, key=priority)]


def _sentence(found: Findings, simple_effects: Sequence[SimpleEffect]) -> str:
    first, alpha = simple_effects[0], found.correction.alpha
    significant = [_clause(found, simple) for simple in simple_effects if simple.is_significant(alpha)]
    others = [_clause(found, simple) for simple in simple_effects if not simple.is_significant(alpha)]
    subject = _subject(found, first) + where_held(found, [*first.columns, first.by])
    return f"in {found.labels.column(first.fit.measure)}, {subject} {significance(significant, others)}."


def _subject(found: Findings, simple: SimpleEffect) -> str:
    if len(simple.contrasts) > 1:
        return f"the {simple.label} interaction"
    if simple.columns[0] in found.factorial.moderators:
        return f"the slope of {simple.label}"
    hypothesis = hypothesis_of(simple.contrasts[0], found.factorial)
    if hypothesis:
        return f"the comparison {found.labels.column(hypothesis.name)}"
    return f"the effect of {simple.label}"


def _clause(found: Findings, simple: SimpleEffect) -> str:
    means = compared_means(found, simple, {simple.by: simple.at})
    return place_of(found, simple, means + statistics(found, simple))
