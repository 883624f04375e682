"""Figures in other scripts."""

import warnings
from io import BytesIO

import pytest
from matplotlib.text import Text

from eyetools import style
from eyetools.messages import collect_notes


def labelled(text):
    """A figure with the text in every kind of place."""
    with style.drawing() as figure:
        axes = figure.subplots()
        axes.bar([text, "b"], [1, 2], label=text)
        axes.set(title=text, ylabel=text)
        axes.set_yticks([0, 1], ["a", text])
        axes.text(0, 0, text, family="monospace")
        figure.legend(title=text)
        figure.suptitle(text, weight="bold")
    return figure


# matplotlib itself comes with a font for the script letters, which its usual one lacks.
@pytest.mark.parametrize("text", ["𝒜𝒞", "低频词", "उल्लू", "כלב"])
def test_every_text_of_a_figure_gets_a_font_that_has_its_characters(text):
    with collect_notes(quiet=True) as notes:
        figure = labelled(text)
    if notes and text != "𝒜𝒞":
        pytest.skip("no font for this script is installed")
    assert sum(label.get_text() == text for label in figure.findobj(Text)) >= 8
    with warnings.catch_warnings(record=True, action="always") as caught:
        figure.savefig(BytesIO(), dpi=30)
    assert [str(warning.message) for warning in caught if "missing from" in str(warning.message)] == []


def test_a_character_that_no_font_has_is_named_once(monkeypatch):
    monkeypatch.setattr(style, "_installed_fonts", dict)
    with collect_notes(quiet=True) as notes, warnings.catch_warnings(action="error"):
        style.figure_bytes(labelled("低频"), dpi=30)
    assert len(notes) == 1
    assert notes[0].startswith("No font on this computer has 低, 频, so the figure shows boxes")


def test_a_pdf_file_embeds_only_truetype_fonts_as_truetype():
    assert b"/FontFile2" in style.figure_bytes(labelled("owl"), "pdf")
    if not style.fonts_for("低频")[-1].startswith("Noto Sans CJK"):
        pytest.skip("Noto Sans CJK, which has PostScript outlines, is not installed")
    assert b"/FontFile2" not in style.figure_bytes(labelled("低频"), "pdf")
