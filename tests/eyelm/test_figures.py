from functools import partial

import numpy as np
import pytest

import eyetools
from eyetools import InputError

# Without a language, the bundled model loads no language model, on which no figure here depends.
plot = partial(eyetools.plot, language="none")


@pytest.mark.parametrize(("kind", "suffix"), [("scanpath", "png"), ("field", "svg"), ("eccentricity", "pdf")])
def test_figures_are_written_in_the_format_asked(cli, study, tmp_path, kind, suffix):
    eyetools.read_corpus(study).save(tmp_path / "corpus")
    options = ["--kind", kind, "--language", "none"]
    assert cli("eyelm", "plot", tmp_path / "corpus", *options, "-o", tmp_path / f"f.{suffix}").exit_code == 0
    assert {"png": b"PNG", "svg": b"<?xml", "pdf": b"%PDF"}[suffix] in (tmp_path / f"f.{suffix}").read_bytes()[:8]


def test_a_scanpath_is_drawn_where_it_landed(study):
    figure = plot(study, reader="01", text="a")
    assert [axes.get_title(loc="left") for axes in figure.axes] == ["Reader 01", "Simulated by EyeLM"]
    # The areas of "Grey owls hunt mice." begin at letters 0, 4, 9 and 14.
    assert figure.axes[0].collections[0].get_offsets()[:, 0].tolist() == [1.5, 11, 7, 16.5]
    with pytest.raises(InputError, match="No reader 1 has fixations on text b"):
        plot(study, reader="1", text="b")


def test_a_trial_is_drawn_whose_first_fixation_was_dropped_for_a_blink(study):
    study["fixations"]["blink"] = study["fixations"].groupby(["reader_id", "text_id"]).cumcount() == 0
    figure = plot(eyetools.read_corpus(study, drop_blinks=True), reader="01", text="a")
    assert figure.axes[0].collections[0].get_offsets()[:, 0].tolist() == [1.5, 11, 7, 16.5]


def test_the_lines_are_those_of_the_screen(study):
    study["words"]["line"] = [1, 1, 1, 2, 1, 1]
    axes = plot(study, reader="01", text="a").axes[0]
    assert [word.get_position() for word in axes.texts] == [(4, 0), (9, 0), (14, 0), (6, 1)]
    x, y = axes.collections[0].get_offsets().T
    assert (x.round(6).tolist(), np.floor(y).tolist()) == ([1.5, 11, 7, 2.5], [0, 0, 0, 1])


def test_hebrew_runs_from_the_right():
    assert eyetools.plot(["ינשופים צדים עכברים בלילה"], language="he").axes[0].xaxis_inverted()
