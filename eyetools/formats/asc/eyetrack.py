"""UMass EyeTrack packs the condition and the item into a trial's id, and shows a question as a trial of its own."""

import re

from .trials import AscTrial

_TRIAL_ID = re.compile(r"(?P<trial_type>[A-Z])(?P<condition>\d+)I(?P<item>\d+)D(?P<dependent>\d+)")


def eyetrack_variables(trials: list[AscTrial]) -> dict[AscTrial, dict[str, str]]:
    """The variables of each trial that has such an id. A question's answer is the accuracy of the trial before it."""
    variables: dict[AscTrial, dict[str, str]] = {}
    last_text: AscTrial | None = None
    for trial in trials:
        parts = _TRIAL_ID.fullmatch(trial.label)
        if parts is None or trial.aborted:
            continue
        variables[trial] = {**parts.groupdict(), "text_id": trial.label, "screen": "text"}
        right_answer = trial.value("QUESTION_ANSWER")
        if not right_answer:
            last_text = trial
            continue
        response = trial.value("TRIAL_RESULT")
        if response and last_text and last_text.file == trial.file:
            of_text = variables[last_text]
            if of_text["condition"] == parts["condition"] and of_text["item"] == parts["item"]:
                of_text.setdefault("accuracy", str(int(response == right_answer)))
        # Without its item and condition, a question cannot pass for a sentence in an analysis.
        variables[trial].update(screen="question", item="", condition="")
    return variables
