"""What the readers answered in each trial, and whether it was right."""

import re

import pandas as pd

from ...corpus import constant_within
from ...io import fold, with_added
from ...messages import InputError, listing, note, spell
from .lines import ALTERNATIVE, ANSWER, ANSWER_TIME, CHOSE_RIGHT, CORRECT, NO_VALUE, QUESTION, TIME, Line
from .logged import has_value, typed_cells
from .trials import IbexTrial

_RIGHT_ANSWER = re.compile(r"(correct|right|expected|target|corr)[_. ]?(answer|ans|response|resp|key|choice)?|answer")
_MOST = 0.8  # as a share of the answers


def with_answers(variables: pd.DataFrame, logged: pd.DataFrame, trials: list[IbexTrial], label: str) -> pd.DataFrame:
    """The trials' variables with their answers and their accuracy."""
    answers = typed_cells(pd.DataFrame(map(_answers, trials), index=variables.index, dtype="str"), ("question",))
    questions = [line for trial in trials for line in trial.questions]
    late = [line for line in questions if line.values.get(ANSWER) == "NULL"]
    if late:
        note(
            f"{label}: the time ran out in {len(late):,} question(s), first in {late[0].where}. They count as neither "
            "right nor wrong."
        )
    accuracy = pd.Series([_share_right(trial.questions) for trial in trials], dtype="float64")
    unscored = accuracy.isna()
    accuracy = accuracy.fillna(_accuracy_of_choices(logged[unscored], trials, label))
    if accuracy.notna().any():
        answers.insert(0, "accuracy", accuracy)
    choices = pd.Series([_share_of_maze(trial) for trial in trials], dtype="float64")
    if choices.notna().any():
        answers["maze_accuracy"] = choices
        note(f"{label}: a wrong choice in the maze has a time too. To leave it out, use {spell('where', 'correct')}.")
    return with_added(variables, answers)


def _answers(trial: IbexTrial) -> dict[str, str]:
    """The first question's columns have no number, and a second's end in _2."""
    columns = {}
    for number, line in enumerate(trial.questions, 1):
        suffix = f"_{number}" if number > 1 else ""
        columns[f"question{suffix}"] = line.values.get(QUESTION, "")
        columns[f"answer{suffix}"] = line.values.get(ANSWER, "")
        columns[f"answer_time{suffix}"] = line.values.get(ANSWER_TIME, "")
    return columns


def _share_right(questions: list[Line]) -> float | None:
    scores = []
    for line in questions:
        if line.values[CORRECT] in ("0", "1"):
            scores.append(int(line.values[CORRECT]))
        elif line.values[CORRECT] not in NO_VALUE:
            raise InputError(
                f"{line.where}: whether the answer was correct is {line.values[CORRECT][:20]!r}, and not 1, 0 or NULL. "
                "Correct it, or give the file as it was downloaded."
            )
    return sum(scores) / len(scores) if scores else None


def _share_of_maze(trial: IbexTrial) -> float | None:
    choices = [chose_right(line) for line in trial.words if ALTERNATIVE in line.values]
    made = [choice for choice in choices if choice is not None]
    return sum(made) / len(made) if made else None


def chose_right(line: Line) -> bool | None:
    """The maze also writes `no` for the words after a mistake, which nobody saw."""
    return None if line.values[TIME] in NO_VALUE else line.values.get(CHOSE_RIGHT) == "yes"


def _accuracy_of_choices(logged: pd.DataFrame, trials: list[IbexTrial], label: str) -> pd.Series:
    """The scores of the trials that `logged` has rows for.

    PCIbex's own elements log a choice and no score. The right answer is then usually a logged column. Each template
    may have an element and a column of its own.
    """
    chosen = pd.DataFrame([trials[row].fields for row in logged.index], index=logged.index, dtype="str")
    sentences = pd.Series([trials[row].wording for row in logged.index], index=logged.index, dtype="str")
    scores = {}  # by the rule that gives them, in words
    compared = []
    for column, right in _right_answers(logged, sentences).items():
        for element in chosen:
            given = chosen[element].str.casefold()
            both = right.notna() & given.notna()
            if both.any():
                compared.append(f"{element} with {column}")
                if _same_options(right[both], given[both]):
                    scores[f"the choice in {element} equals the logged column {column}"] = (right == given)[both]
    by_rule = pd.DataFrame(scores, index=logged.index).astype("float64")
    disputed = by_rule.max(axis=1) > by_rule.min(axis=1)
    is_undisputed = by_rule[disputed].isna().all()  # a rule that disagrees with another on any trial is not used
    by_rule = by_rule.loc[:, is_undisputed]
    if len(by_rule.columns):
        note(f"{label}: accuracy is whether {', or '.join(by_rule)}. Check that.")
    if disputed.any() or (compared and not scores):
        note(
            f"{label}: some choices have no accuracy, since it is unclear what to compare ({listing(compared)}). "
            "Log the right answer in one column, spelt as the choice is, or score them in the table."
        )
    return by_rule.max(axis=1)


def _right_answers(logged: pd.DataFrame, sentences: pd.Series) -> dict[str, pd.Series]:
    """The columns that are named like a right answer, and have one value for each sentence, whoever read it."""
    found = {}
    for name in logged:
        filled = has_value(logged[name])
        right = logged[name].where(filled).str.casefold()
        if _RIGHT_ANSWER.fullmatch(fold(name)) and constant_within(right[filled], pd.factorize(sentences[filled])[0]):
            found[name] = right
    return found


def _same_options(right: pd.Series, given: pd.Series) -> bool:
    """Whether both come from one set of options, of which either may use only some."""
    return bool(max(right.isin(given).mean(), given.isin(right).mean()) >= _MOST)
