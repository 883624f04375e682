"""Display changes in made-up ASC files, whose delays and triggers can be worked out on paper."""

import pandas as pd
import pytest

import eyetools
from eyetools import InputError, features, read_corpus
from eyetools.messages import collect_notes

COLUMNS = ["change_delay", "change_trigger", "change_blink"]
WORDS = "Our old piano fell down."
# Words are 100 pixels wide from x = 100, and the boundary is before the third. Fixation n lasts from 200 n to
# 200 n + 180, so the saccade across the boundary lasts from 580 to 600.
XS = [150, 250, 350, 450, 550]
BOUNDARY = (10, "BOUNDARY 300")


def change(start, end):
    return [(start, "DISPLAY CHANGE STARTED"), (end, "DISPLAY CHANGE COMPLETED")]


def trial(messages, xs=XS, blinks=(), ys=None, other_eye=None, label="E1I{n}D0", boxes=None):
    """A trial's lines, each with its time from the trial's start."""
    boxes = boxes or [(word, 100 * place, 80) for place, word in enumerate(WORDS.split(), 1)]
    lines = [(0, f"MSG\t{{0}} TRIALID {label}"), (100, "START\t{100} RIGHT EVENTS"), (150, "MSG\t{150} SYNCTIME")]
    for place, (word, left, top) in enumerate(boxes, 1):
        lines.append((1, f"MSG\t{{1}} !V IAREA RECTANGLE {place} {left} {top} {left + 100} {top + 40} {word}"))
    for eye, path in [("R", xs), ("L", other_eye or [])]:
        for n, x in enumerate(path, 1):
            start, end, y = 200 * n, 200 * n + 180, ys[n - 1] if ys else 100
            lines.append((end, f"EFIX {eye}\t{{{start}}}\t{{{end}}}\t181\t{x}\t{y}\t900"))
    lines += [(end, f"EBLINK R\t{{{start}}}\t{{{end}}}\t{end - start + 1}") for start, end in blinks]
    lines += [(time, f"MSG\t{{{time}}} {text}") for time, text in messages]
    lines += [(2500, "MSG\t{2500} DISPLAY OFF"), (2600, "END\t{2600} EVENTS"), (2700, "MSG\t{2700} TRIAL_RESULT 0")]
    return [text for _, text in sorted(lines, key=lambda line: line[0])]


@pytest.fixture
def asc(tmp_path):
    def write(*trials):
        lines = ["** CONVERTED FROM s1.edf"]
        for n, texts in enumerate(trials, 1):
            lines += [text.format(*range(3000 * n, 3000 * n + 3000), n=n) for text in texts]
        (tmp_path / "s1.asc").write_text("\n".join(lines) + "\n", "utf-8")
        return tmp_path / "s1.asc"

    return write


def rows_of(table):
    rows = table[COLUMNS].astype(object)
    return rows.where(rows.notna(), None).to_numpy().tolist()


def changes_in(source, **options):
    return rows_of(read_corpus(source, **options).fixations.drop_duplicates("trial_order"))


def notes_on(source, **options):
    with collect_notes() as notes:
        read_corpus(source, **options)
    return " ".join(notes)


HOOKED = [150, 250, 290, 450, 550]
CASES = {
    "ends in the saccade": (change(590, 596), {}, [-4, "saccade", False]),
    "ends in the fixation": (change(598, 606), {}, [6, "saccade", False]),
    "begins as the fixation does": (change(600, 605), {}, [5, "saccade", False]),
    "begins after the landing": (change(603, 609), {}, [9, "late", False]),
    "begins a saccade too late": (change(790, 795), {}, [195, "late", False]),
    "begins a fixation too late": (change(850, 855), {}, [255, "late", False]),
    "begins before the saccade": (change(500, 505), {}, [-95, "early", False]),
    "begins before the text appears": (change(120, 125), {}, [-75, "early", False]),
    "hooks back": (change(590, 596), {"xs": HOOKED}, [-4, "hook", False]),
    "lands on the boundary": (change(590, 596), {"xs": [150, 250, 300]}, [-4, "saccade", False]),
    "in a blink": (change(590, 596), {"blinks": [(585, 595)]}, [-4, "saccade", True]),
    "far from a blink": (change(590, 596), {"blinks": [(385, 395), (785, 795)]}, [-4, "saccade", False]),
    "near a blink": (change(500, 505), {"blinks": [(385, 395)]}, [-95, "early", True]),
    "never ends": (change(590, 596)[:1], {}, [None, "saccade", False]),
    "never lands": (change(590, 596), {"xs": XS[:2]}, [None, None, False]),
    "never happens": ([], {}, [None, None, None]),
    "happens after reading": (change(2550, 2555), {}, [None, None, None]),
}


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_change(asc, name):
    messages, details, expected = CASES[name]
    source = asc(trial([BOUNDARY, *messages], **details), trial([BOUNDARY, *change(590, 596)]))
    assert changes_in(source)[0] == expected
    is_good = expected[1:] == ["saccade", False] and expected[0] is not None and expected[0] <= 5
    assert len(changes_in(source, drop_bad_changes=5)) == 1 + is_good


@pytest.mark.parametrize("name", CASES)
def test_right_to_left_is_the_mirror_image(asc, name):
    messages, details, expected = CASES[name]
    boxes = [(word, 900 - 100 * place, 80) for place, word in enumerate(["הפסנתר", "הישן", "שלנו", "נפל", "אתמול"], 1)]
    details = details | {"xs": [1000 - x for x in details.get("xs", XS)], "boxes": boxes}
    assert changes_in(asc(trial([(10, "BOUNDARY 700"), *messages], **details), trial(change(590, 596))))[0] == expected


def test_an_earlier_line_is_not_beyond_the_boundary(asc):
    boxes = [(word, 100 * place, top) for top in (80, 160) for place, word in enumerate(WORDS.split(), 1)]
    lines = {"xs": [150, 350, 550, 220, 450], "ys": [100, 100, 100, 180, 180], "boxes": boxes}
    at_start = (10, "BOUNDARY 200")
    source = asc(
        trial([BOUNDARY, *change(990, 996)], **lines),
        trial([at_start, *change(790, 796)], **lines),
        trial([at_start, *change(830, 836)], **lines),
    )
    assert changes_in(source) == [[-4, "saccade", False], [-4, "saccade", False], [36, "late", False]]


def test_each_eye_has_its_own_verdict(asc):
    source = asc(trial([BOUNDARY, *change(590, 596)], other_eye=HOOKED))
    assert changes_in(source) == [[-4, "saccade", False]]
    assert changes_in(source, eye="left") == [[-4, "hook", False]]


def test_the_worst_of_several_changes_counts(asc):
    boundaries = [BOUNDARY, (11, "BOUNDARY 400")]
    source = asc(
        trial([*boundaries, *change(590, 596), *change(798, 803)]),
        trial([*boundaries, *change(598, 606), *change(790, 795)], xs=[150, 250, 350, 390]),
        trial([*boundaries, *change(790, 795)], xs=[150, 250, 350, 450]),
    )
    assert changes_in(source)[:2] == [[3, "saccade", False], [-5, "hook", False]]
    assert "more than once in 2 trial(s)" in notes_on(source)


def test_without_a_boundary_only_the_surest_hooks_are_found(asc):
    source = asc(
        trial(change(590, 596), xs=HOOKED),
        trial(change(590, 596), xs=[150, 250, 240]),
        trial(change(603, 609)),
        trial(change(500, 505)),
    )
    assert [row[:2] for row in changes_in(source)] == [[-4, "saccade"], [-4, "hook"], [9, "late"], [-95, "early"]]
    assert "No message or variable gives the boundary's x in 4 trial(s)" in notes_on(source)


def test_other_trials_of_a_text_show_how_far_on_its_boundary_is(asc):
    usual = [trial(change(590, 596))] * 3
    from_nearby = trial(change(590, 596), xs=[150, 295, 350])
    triggers = [row[1] for row in changes_in(asc(*usual, from_nearby, trial(change(590, 596), xs=HOOKED)))]
    assert triggers == ["saccade"] * 4 + ["hook"]
    # Here the boundary is one word further on in half of the trials.
    assert {row[1] for row in changes_in(asc(*usual, *[trial(change(790, 796))] * 3))} == {"saccade"}


def test_a_variable_is_the_boundary_only_if_the_eyes_crossed_it(asc):
    def source(value):
        messages = [*change(590, 596), (2650, f"!V TRIAL_VAR boundary_pos {value}")]
        return asc(trial(messages), trial(messages), trial(messages, xs=HOOKED))

    assert changes_in(source(300))[2][1] == "hook"
    assert "taken from the variable boundary_pos" in notes_on(source(300))
    assert "No message or variable gives" in notes_on(source(8))  # a letter's number


def test_a_boundary_in_the_wrong_unit_is_noticed(asc):
    assert "Only 0% of the display changes" in notes_on(asc(trial([(10, "BOUNDARY 8"), *change(590, 596)])))


def test_one_message_is_the_end_of_the_change(asc):
    # Experiment Builder's offset says how long ago the screen was redrawn.
    source = asc(*(trial([BOUNDARY, (time, "4 TARGET_DISPLAY")]) for time in (598, 612, 640)))
    assert "change_delay" not in read_corpus(source).fixations
    expected = [[-6, "saccade", False], [8, "saccade", False], [36, "late", False]]
    assert changes_in(source, change_message="TARGET_DISPLAY") == expected


@pytest.mark.parametrize("named", ["SWAP,SWAP DONE", ["swap", "swap done"]])
def test_two_messages_are_its_start_and_end(asc, named):
    source = asc(trial([BOUNDARY, (603, "SWAP"), (609, "SWAP DONE")]))
    assert changes_in(source, change_message=named) == [[9, "late", False]]


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ("DISPLAY CHANGE COMPLETE", "Did you mean DISPLAY CHANGE COMPLETED"),
        ("DISPLAY CHANGE COMPLETED,DISPLAY CHANGE STARTED", "the start of the change first"),
        ("a,b,c", "not 3 messages"),
    ],
)
def test_wrong_messages_are_refused(asc, named, message):
    with pytest.raises(InputError, match=message):
        read_corpus(asc(trial(change(590, 596))), change_message=named)


def test_a_filler_stays_but_a_boundary_that_was_never_crossed_does_not(asc):
    source = asc(trial([BOUNDARY, *change(590, 596)]), trial([BOUNDARY]), trial([], label="F9I{n}D0"))
    assert read_corpus(source, drop_bad_changes=0).fixations["text_id"].unique().tolist() == ["E1I1D0", "F9I3D0"]
    assert "never changed during reading in 1 trial(s) (by file and trial: s1 2)" in notes_on(source)


def test_the_columns_reach_every_table(asc, cli, tmp_path):
    source = asc(trial([BOUNDARY, *change(590, 596)], blinks=[(585, 595)]), trial([]))
    expected = [[-4, "saccade", True], [None, None, None]]
    assert cli("convert", str(source), "-o", str(tmp_path / "saved")).exit_code == 0
    assert changes_in(tmp_path / "saved") == expected
    for per in ("fixation", "reader-word", "reader-region", "trial"):
        table = features(tmp_path / "saved", per, [], regions={"target": "3"})
        assert rows_of(table.drop_duplicates("text_id")) == expected, per


def test_delays_cannot_pass_for_the_ids_of_texts(asc):
    boxes = {"word": ["a", "b"], "left": [100, 300], "right": [300, 600]}
    words = pd.concat([pd.DataFrame({"text_id": text, **boxes}) for text in (1, 2)])
    trials = [
        trial([BOUNDARY, *change(598, 603 - n), (2650, f"!V TRIAL_VAR stimulus_no {n}")], label="{n}0") for n in (1, 2)
    ]
    fixations = read_corpus(asc(*trials), words=words).fixations.drop_duplicates("text_id")
    assert fixations[["text_id", "change_delay"]].to_numpy().tolist() == [["1", 2], ["2", 1]]


def test_inspect_gives_each_verdict(asc):
    messages = [change(590, 596), change(598, 611), change(690, 696), []]
    source = asc(*(trial([BOUNDARY, *some]) for some in messages), trial([], label="F9I{n}D0"))
    quality = eyetools.inspect(source)
    assert quality.trials["change_verdict"].tolist() == ["good", "slow", "late", "missing", "no_change"]
    assert quality.readers[["bad_changes", "change_delay"]].to_numpy().tolist() == [[0.75, -4]]
    assert "1 of 4 display change(s) are good, at a limit of 10 ms" in str(quality)
    assert "The others: 1 missing, 1 late, 1 slow." in str(quality)
    marks = [line.get_xdata().tolist() for line in quality.plot(text="E1I1D0").axes[0].lines[-2:]]
    assert marks == [[300, 300], [300]]  # the boundary, and the middle of the saccade from 250 to 350
    assert eyetools.inspect(source, drop_bad_changes=11).trials["change_verdict"].tolist()[:2] == ["good", "good"]
