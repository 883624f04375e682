"""The methods of what was left out. Every count and reason here comes from a ledger."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from ...ledger import Ledger, Loss, Step, names_of_step
from ...prepare.display_changes import STEP as BAD_CHANGES
from ..conditions import COMPARISONS, condition_words
from ..document import italic
from ..labels import Labels
from ..references import cite
from ..wording import counted, percent, series
from .display_changes import change_sentences

# What we did in each step. {under} and {over} are its threshold, and the rest are its other settings.
_STEPS = {
    "exclude": "excluded the trials {which}",
    "exclude_readers": "excluded the readers {which}",
    "exclude_trials": "excluded individually listed trials",
    "start_within": "removed the fixations before a trial’s first on one of its first {words} words",
    "drop_strays": "removed fixations that strayed from the line being read",
    "drop_blinks": "removed fixations next to a blink",
    "merge_short": "merged fixations {under} into a neighbouring one on the same word",
    "merge_nearby": "merged fixations {under} into a neighbouring one within {distance}",
    "merge_within_word": "merged three or more fixations {under} on a word that had no longer one",
    "drop_short": "removed fixations {under}",
    "drop_long": "removed fixations {over}",
    "native_readers": "removed readers whose first language is not English",
    "off_text": "removed fixations off the text",
    "merge_or_drop_short": "merged or removed fixations {under}",
    "long_trials": "removed trials of over 50 fixations",
    "short_trials": "removed trials of one fixation in a text of over 10 words",
    "final_return": "removed final fixations at the very start of the sentence",
    "raise_negative_landing": "raised negative landing positions to 0",
}
_REMOVED_FIXATIONS = "removed fixations "


def reason_aside(ledger: Ledger, names: Iterable[str]) -> str:
    """The user's reason for a rule, as it follows that rule in a sentence; or nothing."""
    reason = ledger.reason(names)
    return f" (reason: {reason})" if reason else ""


# Fixations, trials and readers


def cleaning_sentences(ledger: Ledger, labels: Labels) -> list[str]:
    """What was done to the trials and fixations. Exclusions, display changes and cleaning are told apart."""
    sentences = []
    if any(step.step == "assign_lines" for step in ledger.steps):
        sentences.append(
            "Fixations were assigned to lines by eyetools’ hidden Markov model, to correct vertical drift "
            f"(a problem reviewed by {cite('drift')})."
        )
    steps = [step for step in ledger.steps if step.step != "assign_lines"]
    when = "first"
    for kind, run in groupby(steps, key=_kind_of):
        if kind == BAD_CHANGES:
            sentences += change_sentences(list(run), ledger, labels)
        else:
            phrases = [_step_phrase(step, labels) + _step_details(step, ledger) for step in run]
            sentences.append(f"We {when} {_joined(phrases)}.")
        when = "then"
    return sentences


def _kind_of(step: Step) -> str:
    if step.step == BAD_CHANGES:
        return BAD_CHANGES
    return "exclusion" if str(step.step).startswith("exclude") else "cleaning"


def _joined(phrases: Sequence[str]) -> str:
    """The phrases as a series, in which several removals of fixations in a row say `removed fixations` once."""
    parts = []
    for removes_fixations, run in groupby(phrases, key=lambda phrase: phrase.startswith(_REMOVED_FIXATIONS)):
        if removes_fixations:
            parts.append(_REMOVED_FIXATIONS + series(phrase.removeprefix(_REMOVED_FIXATIONS) for phrase in run))
        else:
            parts.append(series(run))
    return series(parts)


def _step_phrase(step: Step, labels: Labels) -> str:
    """What one step did, such as `removed fixations under 80 ms`."""
    settings = step.settings
    ms = str(step.ms).removesuffix(".0")
    distance = str(settings.get("distance")).removesuffix(".0")
    unit = str(settings.get("unit"))
    if distance == "1":
        unit = unit.removesuffix("s")
    is_inclusive = settings.get("inclusive")
    return _STEPS.get(str(step.step), "applied the step {step}").format(
        step=step.step,
        which=_excluded_which(step, labels),
        words=settings.get("words"),
        under=f"of {ms} ms or less" if is_inclusive else f"under {ms} ms",
        over=f"of {ms} ms or more" if is_inclusive else f"over {ms} ms",
        distance=f"{distance} {unit}",
    )


def _excluded_which(step: Step, labels: Labels) -> str:
    """Which trials or readers a step excluded, such as `whose mean accuracy was under 0.75`."""
    settings = step.settings
    if "column" not in settings:
        # A corpus that was saved by version 0.2 has only the rule's text.
        return f"with mean {step.rule}" if step.step == "exclude_readers" else f"with {step.rule}"
    column = settings["column"]
    if "sign" in settings:
        return f"whose mean {labels.column(column)} was {COMPARISONS[settings['sign']]}{settings['limit']:g}"
    levels = series((labels.level(column, value) for value in settings["values"]), "or")
    return f"whose {labels.column(column)} was {levels}"


def _step_details(step: Step, ledger: Ledger) -> str:
    """A step's counts and its reason, in parentheses."""
    details = _step_counts(step)
    reason = ledger.reason(names_of_step(step))
    if reason:
        details.append(f"reason: {reason}")
    return f" ({'; '.join(details)})" if details else ""


def _step_counts(step: Step) -> list[str]:
    n_fixations = step.fixations_changed if step.fixations_removed is None else step.fixations_removed
    counts = [
        ("fixation", n_fixations, step.fixations_left),
        ("reader", step.readers_removed, None),
        ("trial", step.trials_removed, step.trials_left),
    ]
    known = [(noun, n_removed, n_left) for noun, n_removed, n_left in counts if isinstance(n_removed, int)]
    texts = []
    for noun, n_removed, n_left in known:
        if n_removed and isinstance(n_left, int):
            texts.append(f"{counted(n_removed, noun)}, {percent(n_removed, n_removed + n_left)}")
        elif n_removed:
            texts.append(counted(n_removed, noun))
    return ["there were none"] if known and not texts else texts


# Rows and values


def code_sentences(ledger: Ledger, labels: Labels) -> list[str]:
    """Which numbers stood for a missing value."""
    codes = [f"{code.value:g} in {labels.column(code.column)} ({counted(code.n, 'value')})" for code in ledger.codes]
    return [f"We took {series(codes)} as missing."] if codes else []


def row_sentences(ledger: Ledger, n_rows: int, labels: Labels, groups: str = "") -> list[str]:
    """Which of `n_rows` were selected, which lacked a value and which were trimmed, and how many that left.

    `groups` says whose those are, such as `31 readers and 16 items`.
    """
    sentences: list[str] = []
    for kind, run in groupby(ledger.losses, key=lambda loss: loss.kind):
        losses = list(run)
        if kind == "selection":
            sentences.append(_selection_sentence(losses, ledger, labels, is_first=not sentences))
        elif kind == "missing" and any(loss.n for loss in losses):
            sentences.append(_missing_sentence(losses, is_first=not sentences))
        elif kind == "trim":
            sentences += [_trim_sentence(loss, ledger, labels) for loss in losses]

    left = counted(n_rows - sum(loss.n for loss in ledger.losses), "observation")
    if groups:
        left += f" from {groups}"
    if not sentences:
        return [f"We analysed {left}."]
    # A sentence on a selection has already said how many it left.
    if groups or any(loss.kind != "selection" for loss in ledger.losses):
        sentences.append(f"This left {left}.")
    if ledger.exemption:
        times = series(map(labels.column, ledger.exemption.times))
        measures = series(map(labels.column, ledger.exemption.measures))
        sentences.append(f"The criteria on {times} were not applied to {measures}, whose rate they would have biased.")
    return sentences


def _selection_sentence(losses: Sequence[Loss], ledger: Ledger, labels: Labels, is_first: bool) -> str:
    n_before = losses[0].of
    n_selected = n_before - sum(loss.n for loss in losses)
    rules = series(condition_words(loss, labels) + reason_aside(ledger, loss.names) for loss in losses)
    whole = f"the {n_before:,} observations" if is_first else f"the remaining {n_before:,}"
    return f"Of {whole}, we selected the {n_selected:,} {rules}."


def _missing_sentence(losses: Sequence[Loss], is_first: bool) -> str:
    whole = f"the {losses[0].of:,} observations" if is_first else "these"
    lacking = series(f"{loss.n:,} had no value of {loss.rule or 'some variable'}" for loss in losses)
    return f"Of {whole}, {lacking}."


def _trim_sentence(loss: Loss, ledger: Ledger, labels: Labels) -> str:
    if loss.sd:
        columns = [loss.by] if isinstance(loss.by, str) else loss.by
        within = f" of their {series(map(Labels().column, columns))}" if columns else ""
        rule = f" that lay more than {loss.sd:g} {italic('SD')} from the mean{within}"
    else:
        rule = f", keeping those {condition_words(loss, labels)}"
    share = f"{loss.n:,} of {counted(loss.of, 'observation')} ({percent(loss.n, loss.of)})"
    return f"We trimmed {share}{rule}{reason_aside(ledger, loss.names)}."


def limit_sentences(ledger: Ledger, labels: Labels) -> list[str]:
    """The limits of each measure, with the count of the values beyond them where the ledger has it."""
    sentences = []
    for limits in ledger.limits:
        tallies = [tally for tally in ledger.tallies_of("limits") if tally.measure == limits.measure]
        details = []
        if tallies:
            details.append(share_lost(sum(tally.n_lost for tally in tallies), sum(tally.n_before for tally in tallies)))
        if ledger.reason(limits.names):
            details.append(f"reason: {ledger.reason(limits.names)}")
        aside = f" ({'; '.join(details)})" if details else ""
        sentences.append(f"We left out values of {labels.column(limits.measure)} {limits.rule}{aside}.")
    return sentences


def share_lost(n_lost: int, n_before: int) -> str:
    """Such as `10 of 455, 2.2%`."""
    return f"{n_lost:,} of {n_before:,}, {percent(n_lost, n_before)}"
