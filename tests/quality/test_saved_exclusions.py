"""The file that the page saves is still read once some of its trials have been excluded in another way."""

import pandas as pd
import pytest

import eyetools
from eyetools import InputError

WORDS = pd.DataFrame({"text_id": ["t1", "t2", "t3"], "word_index": 1, "word": ["Owls", "Rain", "Snow"]})
FIXATIONS = pd.MultiIndex.from_product([["a", "b", "07"], WORDS["text_id"]], names=["reader_id", "text_id"])
FIXATIONS = FIXATIONS.to_frame(index=False).assign(fixation_index=1, word_index=1, duration=200)
SOURCE = {"words": WORDS, "fixations": FIXATIONS}
SAVED = pd.DataFrame({"reader_id": ["07", "a", "b"], "text_id": ["t1", "t2", "t3"], "doubts": ""})
SAVED["words"] = ["[Owls]", "[Rain]", "[Snow]"]


@pytest.mark.parametrize(
    ("exclusion", "n_left", "n_marked"),
    [({"exclude": "reader_id=07"}, 4, 2), ({"exclude": "text_id=t2"}, 4, 2), ({"exclude_trials": SAVED[2:]}, 6, 2)],
)
def test_a_trial_that_is_excluded_already_is_no_error_but_a_mistyped_one_is(exclusion, n_left, n_marked, tmp_path):
    eyetools.read_corpus(SOURCE, **exclusion).save(tmp_path / "study")
    assert len(eyetools.features(tmp_path / "study", "trial", "none", exclude_trials=SAVED)) == n_left
    assert len(eyetools.read_corpus(SOURCE, **exclusion | {"exclude_trials": SAVED}).fixations) == n_left
    assert eyetools.inspect(tmp_path / "study", exclude_trials=SAVED).trials["marked"].sum() == n_marked
    for right, wrong in (("07", "7"), ("a", "A"), ("t3", "t33")):
        with pytest.raises(InputError, match=f"1 trial.* do not have.*_id {wrong},"):
            eyetools.read_corpus(tmp_path / "study", exclude_trials=SAVED.replace(right, wrong))
