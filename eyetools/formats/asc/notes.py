"""What the user is told about the trials and screens that are left out, or that were read in doubt."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ...messages import InputError, listing, note, spell
from .marks import Marks
from .trials import AscTrial

_RARE_SHARE = 0.05


@dataclass
class Irregularities:
    """The trials that were not simply one text, read once.

    Attributes
    ----------
    unmarked, incomplete
        Left out, since they lack the message at which reading starts or ends, or since the tracker lost an area.
    paged, shortened
        They have several pages, or later screens that are left out.
    interrupted
        A later recording is left out, since it begins with another message.
    resumed
        A later recording, which starts at this line, is kept only because nothing says that it shows something else.
    """

    unmarked: list[AscTrial] = field(default_factory=list)
    incomplete: list[AscTrial] = field(default_factory=list)
    paged: list[AscTrial] = field(default_factory=list)
    shortened: list[AscTrial] = field(default_factory=list)
    interrupted: list[AscTrial] = field(default_factory=list)
    resumed: list[tuple[AscTrial, int]] = field(default_factory=list)

    def report(self, n_trials: int, marks: Marks, words_were_given: bool) -> None:
        needed = f"{marks.start} or {marks.end}" if marks.end_was_named else marks.start
        note_left_out(self.unmarked, n_trials, f"lack the message {needed}")
        note_left_out(self.incomplete, n_trials, "lack an area, since the tracker lost messages")
        self._report_recordings(n_trials)
        self._report_screens(words_were_given)

    def _report_recordings(self, n_trials: int) -> None:
        """A recording that stops and starts again for no stated reason is a mishap if rare, and else by design."""
        if len(self.resumed) > max(1, _RARE_SHARE * n_trials):
            trial, line = self.resumed[0]
            raise InputError(
                f"{trial.file}, line {line:,}: a second recording starts in trial {trial.number}, and no message says "
                f"what it shows; so it is in {len(self.resumed):,} trials. If it is another screen, such as a "
                f"question, use {spell('end_message', 'END')}. If the text is read on, name the message that ends it, "
                f"as in {spell('end_message', 'TRIAL_RESULT')}."
            )
        if self.resumed:
            note(
                f"The recording stops and starts again in {counted_trials([trial for trial, _ in self.resumed])}. The "
                f"text is taken to be read on. To keep only the first recording, use {spell('end_message', 'END')}."
            )
        if self.interrupted:
            note(
                "A later recording, which begins with another message, is left out of "
                f"{counted_trials(self.interrupted)}. If the text is read on in it, name the message that ends the "
                f"reading with {spell('end_message')}."
            )

    def _report_screens(self, words_were_given: bool) -> None:
        if self.paged:
            note(
                f"There are several pages in {counted_trials(self.paged)}, and each is a text of its own. If the later "
                f"ones are questions, use {spell('screens', 'first')}."
            )
        if self.shortened:
            message = f"Later screens, such as questions, are left out of {counted_trials(self.shortened)}."
            if not words_were_given:
                message += f" To keep those that have areas as pages, use {spell('screens', 'all')}."
            note(
                f"{message} If the same text is read on, name the message that ends it, as in "
                f"{spell('end_message', 'TRIAL_RESULT')}."
            )


def note_left_out(trials: Collection[AscTrial], n_trials: int, cause: str) -> None:
    if trials:
        note(f"Left out {len(trials):,} of {n_trials:,} trial(s) that {cause}. By file and trial: {_listed(trials)}.")


def counted_trials(trials: Collection[AscTrial]) -> str:
    """How many trials there are, and the first few of them."""
    return f"{len(trials):,} trial(s) (by file and trial: {_listed(trials)})"


def _listed(trials: Collection[AscTrial]) -> str:
    in_order = sorted(trials, key=lambda trial: (trial.reader, trial.number))
    return listing([f"{trial.reader} {trial.number}" for trial in in_order], 10)
