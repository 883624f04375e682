"""Dropping the trials whose display change went wrong, from columns that any source may have."""

import pandas as pd
import pytest

from eyetools import InputError, read_corpus
from eyetools.ledger import Ledger, Tally, steps_of
from eyetools.messages import collect_notes
from eyetools.report.document import plain
from eyetools.report.labels import Labels
from eyetools.report.methods.losses import cleaning_sentences

TEXTS = pd.DataFrame({"text_id": ["t", "filler"], "text": ["The old piano fell.", "Rain fell."]})
# Each reader is named after what happened to them.
CHANGES = [
    ("in_saccade", "t", -6, "saccade", 0),
    ("at_zero", "t", 0, "saccade", 0),
    ("at_seven", "t", 7, "Saccade", 0),
    ("at_eight", "t", 8, "saccade", 0),
    ("blink", "t", -6, "saccade", 1),
    ("blink_and_late", "t", 30, "late", 1),
    ("early", "t", -90, "early", 0),
    ("late", "t", 5, "late", 0),
    ("hook", "t", -3, "hook", 0),
    ("never", "t", None, None, None),
    ("no_end", "t", None, "saccade", 0),
    ("blink_unknown", "t", -2, "saccade", None),
    ("filler", "filler", None, None, None),
]
TRIALS = pd.DataFrame(CHANGES, columns=["reader_id", "text_id", "change_delay", "change_trigger", "change_blink"])


def study(trials=TRIALS):
    fixations = pd.DataFrame({"fixation_index": [1, 2], "word_index": [1, 2], "duration": [200, 250]})
    return {"words": TEXTS, "fixations": trials.merge(fixations, how="cross")}


def readers_left(source, limit):
    return read_corpus(source, drop_bad_changes=limit).fixations["reader_id"].unique().tolist()


def test_each_trial_is_counted_under_its_first_fault():
    with collect_notes() as notes:
        corpus = read_corpus(study(), drop_bad_changes=7)
    left = ["in_saccade", "at_zero", "at_seven", "blink_unknown", "filler"]
    assert corpus.fixations["reader_id"].unique().tolist() == left
    counts = {step.settings["fault"]: step.trials_removed for step in steps_of(corpus.record)}
    assert counts == {"missing": 1, "blink": 2, "early": 1, "late": 1, "hook": 1, "unknown": 1, "slow": 1}
    said = " ".join(notes)
    assert "1 trial(s) stay unjudged" in said
    assert "1 trial(s) have no display change" in said
    assert "1 trial(s) have no change_blink" in said


def test_zero_is_a_limit():
    assert readers_left(study(), 0) == ["in_saccade", "at_zero", "blink_unknown", "filler"]


@pytest.mark.parametrize("spelling", [{0: False, 1: True}, {0: "FALSE", 1: "TRUE"}, {0: "no", 1: "yes"}])
def test_blinks_may_be_truth_values(spelling):
    trials = TRIALS.assign(change_blink=TRIALS["change_blink"].map(spelling))
    assert readers_left(study(trials), 7) == readers_left(study(), 7)


def test_excluded_fillers_need_no_note():
    with collect_notes() as notes:
        read_corpus(study(), exclude="text_id=filler", drop_bad_changes=7)
    assert "unjudged" not in " ".join(notes)


def test_a_reason_is_for_all_the_steps():
    steps = steps_of(read_corpus(study(), drop_bad_changes=7).record)
    ledger = Ledger(steps).with_reasons("drop-bad-changes=readers may have seen them")
    assert ledger.reason(["drop_bad_changes"]) == "readers may have seen them"


@pytest.mark.parametrize(
    ("trials", "limit", "message"),
    [
        (TRIALS.drop(columns="change_blink"), 7, "the data lack change_blink"),
        (TRIALS.replace({"late": "EFIX"}), 7, "change_trigger holds EFIX, but can only be saccade, early, late, hook"),
        (TRIALS.assign(change_blink=2), 7, "change_blink holds 2"),
        (TRIALS.assign(change_delay="soon"), 7, "change_delay holds 'soon'"),
        (TRIALS.assign(change_delay=None, change_trigger=None), 7, "empty in every trial"),
        (TRIALS, True, "takes the longest delay"),
        (TRIALS, float("nan"), "takes the longest delay"),
    ],
)
def test_what_cannot_be_judged_is_refused(trials, limit, message):
    with pytest.raises(InputError, match=message):
        read_corpus(study(trials), drop_bad_changes=limit)


def methods_of(ledger):
    return plain(" ".join(cleaning_sentences(ledger, Labels())))


def test_the_methods_give_the_rule_the_counts_and_the_timing():
    steps = steps_of(read_corpus(study(), drop_bad_changes=7, drop_short=80).record)
    text = methods_of(Ledger(steps).with_reasons("drop-bad-changes=they may have been seen"))
    assert "(Rayner, 1975)" in text
    assert "ended more than 7 ms after the next fixation had begun, or was not triggered" in text
    assert "beyond the boundary (reason: they may have been seen)." in text
    # The filler is not among the 12. The good changes ended at -6, -2, 0 and 7 ms.
    assert "This removed 8 of 12 trials (66.7%)" in text
    assert "2 (16.7%) in which it coincided with a blink" in text
    assert "the median change ended 1 ms before the start of the next fixation" in text
    assert "from 6 ms before to 7 ms after), and 75.0%" in text
    assert "We then removed fixations under 80 ms" in text


def test_the_methods_give_each_conditions_share_of_all_the_faults_together():
    steps = steps_of(read_corpus(study(), drop_bad_changes=7).record)
    conditions = pd.DataFrame({"preview": pd.Categorical(["identical"] * 4 + ["masked"] * 5)})
    lost_at = pd.Series([0, -1, -1, -1, 1, 6, 6, -1, -1])
    tallies = []
    for number, step in enumerate(steps):
        is_left = ~lost_at.between(0, number - 1)
        lost = (lost_at[is_left] == number).to_numpy()
        tallies.append(Tally(step.step, step.rule, "trials", conditions[is_left], lost))
    assert "was 25.0% for identical and 60.0% for masked." in methods_of(Ledger(steps, tallies=tallies))
