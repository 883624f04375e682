"""The specification curve is fit to print."""

from itertools import combinations, product

import pandas as pd

from eyetools.experiments.specification_curve import Curve, curve_pages

GRID = {"drop_short": ["none", "80"], "trim_sd": ["none", "2.5"], "scale": ["log", "raw"]}


def curve(effect, outcome, unit, **fixed):
    grid = GRID | {name: [value] for name, value in fixed.items()}
    rows = pd.DataFrame(product(*grid.values()), columns=list(grid))
    sizes = {"size": rows.index, "size_low": rows.index - 1, "size_high": rows.index + 1, "size_unit": unit}
    return Curve(effect, outcome, rows.assign(**sizes, specification=rows.index + 1, significant=True, converged=True))


def shown(figure):
    """The texts that are drawn, the titles first."""
    figure.draw_without_rendering()
    texts = []
    for subfigure in figure.subfigs:
        texts += subfigure.texts
    texts += figure.legends[0].get_texts()
    for axes in figure.axes:
        low, high = sorted(axes.get_ylim())
        if axes.axison:
            texts += [label for label in axes.get_yticklabels() if low <= label.get_position()[1] <= high]
        texts += [axes.yaxis.label, *axes.texts]
    return [text for text in texts if text.get_text()]


def test_no_text_is_small_cut_or_covered_at_the_size_of_a_page():
    effect = "WORD FREQUENCY (LOW − HIGH) × PLAUSIBILITY OF THE OBJECT GIVEN THE VERB (IMPLAUSIBLE − PLAUSIBLE)"
    outcome = "Probability of a regression out of the second spillover region"
    pages = list(curve_pages([curve(effect, outcome, "%")] * 5, GRID))
    assert [len(page.axes) // 2 for page in pages] == [4, 1]
    for page in pages:
        assert page.get_figwidth() <= 6.5 and page.get_figheight() <= 7.6  # what Word takes without shrinking it
        texts = shown(page)
        boxes = [text.get_window_extent() for text in texts]
        assert min(text.get_fontsize() for text in texts) >= 8
        assert all(page.bbox.contains(*box.min) and page.bbox.contains(*box.max) for box in boxes)
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
        assert " ".join(texts[0].get_text().split()) == f"{effect} {outcome}"


def test_skipping_has_only_the_choices_that_change_it():
    gaze = curve("Frequency", "Gaze duration", "%")
    skipping = curve("Frequency", "Skipping", "log odds", trim_sd="none", scale="log")
    unchanged = curve("Frequency", "Regressions", "log odds", trim_sd="none", scale="log", drop_short="none")
    (page,) = curve_pages([gaze, skipping, unchanged], GRID)
    choices = [[label.get_text() for label in axes.get_yticklabels()] for axes in page.axes[1:4:2]]
    assert choices[0] == ["keep short", "drop < 80 ms", "no trimming", "trim at 2.5 SD", "log times", "raw times"]
    assert choices[1] == ["keep short", "drop < 80 ms"]
    assert page.axes[5].texts[0].get_text() == "No choice changes this model."


def test_a_panel_says_how_many_of_its_fits_are_not_drawn():
    gaze = curve("Frequency", "Gaze duration", "%")
    gaze.rows.loc[0, "converged"] = False
    (page,) = curve_pages([gaze], GRID)
    assert shown(page)[0].get_text().endswith("(1 of 8 did not converge)")
