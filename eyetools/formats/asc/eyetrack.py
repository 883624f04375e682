"""UMass EyeTrack packs the condition and the item into a trial's id, and shows a question as a trial of its own."""

import re

from .trials import Trial

_TRIAL_ID = re.compile(r"(?P<trial_type>[A-Z])(?P<condition>\d+)I(?P<item>\d+)D(?P<dependent>\d+)")


def eyetrack_variables(trials: list[Trial]) -> dict[Trial, dict[str, str]]:
    """The variables of each trial that has such an id. A question's answer is the accuracy of the trial before it."""
    found: dict[Trial, dict[str, str]] = {}
    text: Trial | None = None
    for trial in trials:
        parts = _TRIAL_ID.fullmatch(trial.label)
        if parts is None or trial.aborted:
            continue
        found[trial] = parts.groupdict() | {"text_id": trial.label, "screen": "text"}
        answer, response = trial.value("QUESTION_ANSWER"), trial.value("TRIAL_RESULT")
        if not answer:
            text = trial
            continue
        is_its_text = (
            text and text.file == trial.file and all(found[text][n] == parts[n] for n in ("condition", "item"))
        )
        if text and is_its_text and response:
            found[text].setdefault("accuracy", str(int(answer == response)))
        # Without its item and condition, a question cannot pass for a sentence in an analysis.
        found[trial] |= {"screen": "question", "item": "", "condition": ""}
    return found
