"""The doubts, the readers' figures and the figure of a trial, on trials worked out on paper."""

import pandas as pd
import pytest
from matplotlib.patches import FancyArrowPatch

import eyetools
from eyetools import InputError
from eyetools.prepare import drift
from eyetools.quality import inspection
from eyetools.quality.readers import unusual_cells

PATHS = {
    "steady": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12],
    "stray": [1, 11, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12],
    "unfinished": [1, 2, 3, 3, 4, 5],
    "skimmer": [1, 3, 5, 7, 9, 12],
    "away": [1, 3, None, None, None, 5, 7, 9, 11],
    "drifting": [1, 8, 3, 4, 11, 6, 7, 8, 9, 10, 11, 12],
    '=1+1, "x"': [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12],
}


@pytest.fixture(scope="module")
def corpus():
    """Twelve words of 50 pixels on two lines, whose middles are at 100 and 160. Every fixation is 4 pixels low."""
    words = pd.DataFrame({"text_id": "t", "word_index": range(1, 13), "word": "word"})
    words["line"] = (words["word_index"] + 5) // 6
    words["left"], words["top"] = 100 + (words["word_index"] - 1) % 6 * 50, 10 + 60 * words["line"]
    words = words.assign(right=words["left"] + 50, bottom=words["top"] + 60)
    rows = [
        (reader, "t", number, word, 50 if number == 2 else 200, number == 1, int(reader != "away"))
        + ((words["left"][word - 1] + 20, words["top"][word - 1] + 34) if word else (0, 0))
        for reader, path in PATHS.items()
        for number, word in enumerate(path, 1)
    ]
    names = ["reader_id", "text_id", "fixation_index", "word_index", "duration", "blink", "correct", "x", "y"]
    return eyetools.read_corpus({"words": words, "fixations": pd.DataFrame(rows, columns=names)})


def test_each_kind_of_doubt_is_found_and_sound_trials_come_last(corpus):
    trials = eyetools.inspect(corpus).trials.set_index("reader_id")
    assert trials["doubts"][trials["doubtful"]].to_dict() == {
        "stray": "a jump ahead makes 9 of 12 words count as skipped",
        "unfinished": "unfinished: the last 7 of 12 words are never fixated",
        "away": "3 of 9 fixations are off the text",
        "drifting": "a jump ahead makes 6 of 12 words count as skipped; "
        "4 of 11 saccades hop to another line and back, which suggests drift",
    }
    assert trials["doubtful"].tolist() == [True] * 4 + [False] * 3


def test_a_readers_figures(corpus):
    readers = eyetools.inspect(corpus, drop_short=80).readers.set_index("reader_id")
    expected = {"n_fixations": 9, "median_duration": 200, "blinks": 1 / 9, "off_text": 3 / 9, "short": 1 / 9}
    expected |= {"long": 0, "removed": 1 / 9, "drift": 4, "accuracy": 0}
    assert readers.loc["away", list(expected)].to_dict() == pytest.approx(expected)
    assert "calibration_error" not in readers
    with pytest.raises(InputError, match="Did you mean correct"):
        eyetools.inspect(corpus, accuracy="corect")


def test_the_figure_has_the_fixations_where_they_were(corpus):
    quality = eyetools.inspect(corpus, drop_short=80, regions={"target": "3:4"})
    kept, _, removed = quality.plot("unfinished", "t").axes[0].collections
    assert kept.get_offsets().tolist() == [[120, 104], [220, 104], [220, 104], [270, 104], [320, 104]]
    assert removed.get_offsets().tolist() == [[170, 104]]
    with pytest.raises(InputError, match="Did you mean stray"):
        quality.plot("straz")


def test_a_corpus_without_pixels_is_sketched(study, cli, tmp_path):
    eyetools.read_corpus(study).save(tmp_path / "study")
    assert "3 trials" in cli("inspect", tmp_path / "study", "-o", tmp_path / "page.html").stdout
    figure = eyetools.inspect(study).plot("01", "a")
    assert "sketch" in figure.get_suptitle()
    assert "1 fixation(s) off the text" in figure.get_suptitle()
    assert cli("inspect", tmp_path / "study", "-o", tmp_path / "page.pdf").exit_code == 2


def test_the_figure_has_a_far_fixation_at_its_edge_and_an_arrow_for_each_move(passage, drifted):
    axes = eyetools.inspect(passage(["reading reading"], {"a": [(1, 150, 100), (None, 9000, -9000)]})).plot().axes[0]
    # Eight letters of 12.5 pixels beyond the boxes, which end at an x of 300 and begin at a y of 70.
    assert axes.collections[1].get_offsets().tolist() == [[400, -30]]
    assert axes.get_xlim()[1] > 400
    assert axes.get_ylim()[1] < -30
    patches = eyetools.inspect(drifted, assign_lines=True).plot().axes[0].patches
    assert sum(isinstance(patch, FancyArrowPatch) for patch in patches) == 2


def test_the_figure_stacks_refixations_that_have_no_position(passage):
    source = passage(["उल्लू रात"], {"a": [(1, 0, 0), (1, 0, 0), (2, 0, 0), (1, 0, 0)]}, without=("left", "right"))
    heights = eyetools.inspect(source).plot().axes[0].collections[0].get_offsets()[:, 1]
    assert heights[0] == heights[2] > heights[1] > heights[3]


@pytest.mark.parametrize("assign_lines", [False, True])
def test_drift_is_empty_for_boxes_without_top_and_bottom(drifted, assign_lines):
    assert eyetools.inspect(drifted, assign_lines=assign_lines).readers["drift"].item() > 5
    source = drifted | {"words": drifted["words"].drop(columns=["top", "bottom"])}
    quality = eyetools.inspect(source, assign_lines=assign_lines)
    assert quality.trials["drift"].isna().all()
    assert "drift" not in quality.readers


def test_a_readers_figure_is_unusual_on_either_side_of_the_others():
    readers = pd.DataFrame(
        {
            "n_trials": [40, 40, 39, 40, 12],
            "accuracy": [0.6, 0.62, None, 0.64, 1],
            "off_text": [0, 0, 0, 0, 0.01],
            "drift": [None, None, None, 1, 30],
        }
    )
    unusual = unusual_cells(readers)
    assert {name: flags[flags].index.tolist() for name, flags in unusual.items()} == {
        "n_trials": [4],
        "accuracy": [4],
        "off_text": [],
        "drift": [],
    }


@pytest.mark.parametrize("exclusion", [{"exclude": "reader_id=away"}, {"exclude_readers": "correct < 0.5"}])
def test_the_saved_file_is_read_after_a_reader_in_it_is_excluded(corpus, exclusion):
    listed = pd.DataFrame({"reader_id": ["away", "stray"], "text_id": "t"})
    trials = eyetools.inspect(corpus, exclude_trials=listed, **exclusion).trials
    assert "away" not in trials["reader_id"].tolist()
    assert trials["reader_id"][trials["marked"]].tolist() == ["stray"]
    with pytest.raises(InputError, match="reader_id awya"):
        eyetools.inspect(corpus, exclude_trials=listed.replace("away", "awya"), **exclusion)


def test_too_many_fixations_for_a_page_are_refused_before_the_work(three_readers, monkeypatch, tmp_path):
    monkeypatch.setattr(inspection, "MOST_FIXATIONS", 4)
    with monkeypatch.context() as patch:
        for module, name in ((drift, "assign_lines"), (inspection, "apply_cleaning"), (inspection, "scene_of")):
            patch.delattr(module, name)
        with pytest.raises(InputError, match="at most 4 fixations, and there are 6"):
            eyetools.inspect(three_readers, tmp_path / "page.html", assign_lines=True)
    eyetools.inspect(three_readers, tmp_path / "page.html", assign_lines=True, exclude="reader_id=a")
    assert (tmp_path / "page.html").exists()
    tables_only = eyetools.inspect(three_readers)
    assert len(tables_only.trials) == 3
    with pytest.raises(InputError, match="at most 4 fixations"):
        tables_only.save(tmp_path / "page.html")


def test_lines_are_assigned_to_the_trials_that_are_left_after_an_exclusion(drifted):
    sinking = drifted["fixations"]
    both = drifted | {"fixations": pd.concat([sinking[:8].assign(reader_id="out"), sinking])}
    quality = eyetools.inspect(both, assign_lines=True, exclude="reader_id=out")
    pd.testing.assert_frame_equal(quality.trials, eyetools.inspect(drifted, assign_lines=True).trials)


def test_a_variable_called_x_or_y_is_not_taken_for_the_gaze(drifted):
    """The gaze is in the columns that the user named, for assigning lines, for merging and for the drawing."""
    gaze = drifted["fixations"].assign(duration=[50, 200] + [200] * (len(drifted["fixations"]) - 2))
    renamed = gaze.rename(columns={"x": "gaze_x", "y": "gaze_y"}).assign(x=512, y=384)
    options = {"assign_lines": True, "merge_short": 80, "merge_within": "0.1deg", "pixels_per_degree": 40}
    expected = eyetools.inspect(drifted | {"fixations": gaze}, **options)
    found = eyetools.inspect(drifted | {"fixations": renamed}, columns={"x": "gaze_x", "y": "gaze_y"}, **options)
    assert found._scene.fixations["x"].tolist() == gaze["x"].tolist()
    pd.testing.assert_frame_equal(found._scene.fixations, expected._scene.fixations)
