"""What labs' ASC files hold beyond the plain case. The files are made up, and their values worked out on paper."""

import re
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from eyetools import InputError, features, read_corpus
from eyetools.messages import collect_notes

CASES = Path(__file__).parents[1] / "cases" / "files"
RISING = [200, 210, 220, 230, 240, 250, 260]


def total_times(source, **options):
    """For each text, its words' total times. A skipped word has 0."""
    corpus = read_corpus(source, **options)
    totals = corpus.fixations.groupby(["text_id", "word_index"])["duration"].sum()
    times = {}
    for text_id, words in corpus.words.groupby("text_id", sort=False):
        times[" ".join(words["word"])] = [totals.get((text_id, position), 0) for position in words["word_index"]]
    return times


def per_trial(source, *names, **options):
    return read_corpus(source, **options).fixations.drop_duplicates("trial_order")[list(names)].to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "recalibrated.asc",
            {"Rain filled the barrel.": RISING[:4], "Six goats crossed our lane.": [190, 240, 260, 180, 300]},
        ),
        ("head-referenced.asc", {"Three swans drifted past the old mill.": RISING}),
        ("aborted-trial.asc", {"Frost split the pipe.": RISING[:4], "Ivy hid that door.": [190, 240, 180, 260]}),
        ("two-pages.asc", {"The ferry was late.": RISING[:4], "Everyone walked home instead.": [310, 320, 330, 340]}),
        ("word-end.asc", {"Owls hunt at night.": RISING[:4], "END games take patience.": [190, 240, 180, 260]}),
        ("line-break-before-end.asc", {"A sign said END OF ROAD.": RISING[:6]}),
        (
            "area-ids.asc",
            {"The vet calmed a horse.": RISING[:5], "One spark lit dry straw.": [190, 250, 180, 260, 270]},
        ),
        ("two-area-files", {"Fog rolled in before the match.": RISING[:6]}),
        ("area-shapes.asc", {"Our cat chased two moths.": RISING[:5]}),
        (
            "message-offset.asc",
            {"Lambs follow their mothers.": [240, 210, 220, 230], "Ships avoid those rocks.": [240, 210, 220, 230]},
        ),
        ("cut-character.asc", {"Zwölf Bären mögen Äpfel.": RISING[:4]}),
    ],
)
def test_each_word_has_its_time(name, expected):
    assert total_times(CASES / name) == expected


def test_the_pages_of_a_trial_get_their_measures():
    table = features(CASES / "two-pages.asc", add=[], per="reader-word")
    assert table["total_time"].tolist() == [*RISING[:4], 310, 320, 330, 340]


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("variables-first.asc", "condition", [["11", "high"], ["12", "low"], ["13", "high"]]),
        ("variable-labels.asc", "condition", [["21", "easy"], ["22", "hard"]]),
        ("delay-in-value.asc", "condition", [["1", "NO CUE"], ["2", "LONG DELAY CUE"]]),
        ("cut-character.asc", "remark", [["1", "Die Frage danach war zu sp"]]),
        ("line-break-before-end.asc", "shown", [["1", "A sign said END OF ROAD."]]),
    ],
)
def test_each_trial_has_its_own_variables(name, column, expected):
    assert per_trial(CASES / name, "item", column) == expected


@pytest.fixture(scope="module")
def plain():
    return read_corpus(CASES / "asc-as-saved" / "plain.asc")


@pytest.mark.parametrize(
    "name", ["areas-decimal-comma", "areas-excel-quotes", "utf16", "cr-line-ends", "decimal-commas"]
)
def test_a_file_as_it_was_saved_gives_what_the_plain_one_does(plain, name):
    saved = read_corpus(CASES / "asc-as-saved" / f"{name}.asc")
    assert saved.words["word"].tolist() == ["It", "rained", "today,", "sadly."]
    columns = ["trial_order", "word_index", "duration", "x", "y", "pixels_per_degree"]
    assert saved.fixations[columns].equals(plain.fixations[columns])


def areas(text, first_id=1, top=300, left=100):
    """Data Viewer's messages for a line of words, 10 pixels a letter."""
    messages = []
    for number, word in enumerate(text.split(), first_id):
        right = left + 10 * (len(word) + 1)
        messages.append(f"!V IAREA RECTANGLE {number} {left} {top} {right} {top + 40} {word}")
        left = right
    return messages


@pytest.fixture
def asc(tmp_path):
    """Writes a file from its steps: START, END, a message, or a fixation as its duration and x, and perhaps y."""

    def write(*steps, encoding="utf-8"):
        lines, time = [], 1000
        for step in steps:
            time += 2
            if isinstance(step, tuple):
                duration, x, y = (*step, 320)[:3]
                lines.append(f"EFIX R   {time + 20}\t{time + 19 + duration}\t{duration}\t{x}\t{y}\t900")
                time += 20 + duration
            else:
                lines.append(
                    f"{step}\t{time}\tEVENTS\tRES\t40.0\t40.0" if step in ("START", "END") else f"MSG\t{time} {step}"
                )
        (tmp_path / "s1.asc").write_text("\n".join(lines) + "\n", encoding=encoding)
        return tmp_path / "s1.asc"

    return write


OWLS = ["SYNCTIME", *areas("Owls hunt mice at night."), (200, 120), (210, 170), (220, 220)]
READ = {"Owls hunt mice at night.": [200, 210, 220, 0, 0]}


def trial(*steps, number=1):
    return [f"TRIALID {number}", "START", *steps, "END", "TRIAL_RESULT 0"]


@contextmanager
def noting(text):
    """The block must give a note with this text in it."""
    with collect_notes() as notes:
        yield
    assert text in "\n".join(notes)


def test_a_page_needs_no_message_to_end_it(asc):
    file = asc(*trial(*OWLS, *areas("Rain fell hard.", 6), (300, 120), (310, 170)))
    assert total_times(file) == READ | {"Rain fell hard.": [300, 310, 0]}
    assert total_times(file, screens="first") == READ


def test_pages_whose_areas_were_sent_in_one_go_follow_the_start_messages(asc):
    sent = [*OWLS[1:6], *areas("A harvest followed it.", 6)]
    file = asc(*trial(*sent, (90, 120), "SYNCTIME", *OWLS[6:], "SYNCTIME", (300, 110), (310, 170)))
    assert total_times(file) == READ | {"A harvest followed it.": [300, 310, 0, 0]}


@pytest.mark.parametrize("first_id", [1, 6])
def test_a_question_is_no_page_of_the_text(asc, first_id):
    file = asc(*trial(*OWLS, "SYNCTIME", *areas("Do owls hunt? Yes No", first_id), (300, 110), (310, 150)))
    with noting("Later screens"):
        assert total_times(file) == READ
    assert total_times(file, screens="all") == READ | {"Do owls hunt? Yes No": [300, 310, 0, 0, 0]}


def test_a_change_at_a_boundary_does_not_end_the_reading(asc):
    preview = ["SYNCTIME", *areas("Owls hunt wxce at night."), (200, 120), (210, 170)]
    assert total_times(asc(*trial(*preview, *OWLS[1:6], (220, 220)))) == READ


def test_a_fixation_point_is_not_the_text(asc):
    point = ["SYNCTIME", "!V IAREA ELLIPSE 1 90 300 130 340 fixation_point", (500, 110)]
    assert total_times(asc(*trial(*point, *OWLS))) == READ


def test_a_second_start_message_without_areas_needs_an_answer(asc):
    file = asc(*trial(*OWLS, "SYNCTIME", (300, 120)))
    with pytest.raises(InputError, match="line 12: SYNCTIME comes again"):
        read_corpus(file)
    assert total_times(file, end_message="SYNCTIME") == READ
    assert total_times(file, end_message="END") == {"Owls hunt mice at night.": [500, 210, 220, 0, 0]}


def test_a_second_recording_is_a_mishap_if_it_is_rare_and_else_needs_an_answer(asc):
    resumed = trial(*OWLS, "END", "START", (300, 260))
    assert total_times(asc(*resumed)) == {"Owls hunt mice at night.": [200, 210, 220, 300, 0]}
    file = asc(*resumed, *resumed)
    with pytest.raises(InputError, match="line 13: a second recording starts"):
        read_corpus(file)
    assert read_corpus(file, end_message="END").fixations["duration"].tolist() == [200, 210, 220] * 2
    assert read_corpus(file, end_message="TRIAL_RESULT").fixations["duration"].tolist() == [200, 210, 220, 300] * 2


def test_a_second_recording_that_announces_something_else_is_left_out(asc):
    file = asc(*trial(*OWLS, "END", "START", "QUESTION", (300, 260)))
    with noting("A later recording"):
        assert total_times(file) == READ


def test_variables_at_both_ends_of_a_file_need_an_answer(asc):
    first, second, third = (f"!V TRIAL_VAR cond {level}" for level in "abc")
    file = asc(first, *trial(*OWLS), second, *trial(*OWLS), third)
    with pytest.raises(InputError, match="line 15: the variable cond comes between two trials"):
        read_corpus(file)
    assert per_trial(file, "cond", between_trials="next") == [["a"], ["b"]]
    assert per_trial(file, "cond", between_trials="previous") == [["b"], ["c"]]


def test_variables_that_neither_end_of_a_file_explains_need_an_answer(asc):
    practice_first = asc(*trial(*OWLS), "!V TRIAL_VAR cond a", *trial(*OWLS), "!V TRIAL_VAR cond b", *trial(*OWLS))
    with pytest.raises(InputError, match="comes between two trials"):
        read_corpus(practice_first)
    assert per_trial(practice_first, "cond", between_trials="next")[1:] == [["a"], ["b"]]


def test_an_aborted_last_trial_does_not_make_an_initial_value_the_first_trials(asc):
    steps = ["!V TRIAL_VAR cond none", *trial(*OWLS), "!V TRIAL_VAR cond a", *trial(*OWLS)[:-1], "TRIAL ABORTED"]
    with pytest.raises(InputError, match="comes between two trials"):
        read_corpus(asc(*steps))
    assert per_trial(asc(*steps), "cond", between_trials="previous") == [["a"]]


CALIBRATION = ["END", "!CAL CALIBRATION HV9 R RIGHT GOOD"]
WORDS, FIXATIONS, ELSEWHERE = OWLS[1:6], OWLS[6:], [(400, 120), (410, 170), (420, 220)]


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([*OWLS, "DISPLAY OFF", *WORDS, *ELSEWHERE], id="the text stays for a question"),
        pytest.param(["SYNCTIME", *FIXATIONS, "DISPLAY OFF", *WORDS, "SYNCTIME", *ELSEWHERE], id="areas come late"),
        pytest.param([*OWLS, "END", "QUESTION", CALIBRATION[1], "START", *ELSEWHERE], id="calibrated for a question"),
        pytest.param([*OWLS, "QUESTION", *areas("It was at night.", 6), *ELSEWHERE], id="a statement to judge"),
        pytest.param([*OWLS[:7], "end_trial_timer started", *OWLS[7:]], id="a message like a result"),
        pytest.param(
            [*WORDS, (90, 110), "SYNCTIME", "!V IAREA RECTANGLE 9 900 700 990 760 done", *FIXATIONS], id="trigger"
        ),
        pytest.param([*WORDS[:2], (90, 110), *WORDS[2:], (90, 110), "SYNCTIME", *FIXATIONS], id="areas in two lots"),
        pytest.param([*WORDS, "SYNCTIME", (700, 110), "DISPLAY OFF", "SYNCTIME", *FIXATIONS], id="a cross first"),
        pytest.param(
            ["SYNCTIME", *areas("Owls hunt wxce zk night."), OWLS[6], *WORDS, *OWLS[7:]], id="two words change"
        ),
        pytest.param(
            ["SYNCTIME", *areas("Owls hunt wxce at night."), OWLS[6], WORDS[2], *OWLS[7:]], id="the target alone"
        ),
        pytest.param(["SYNCTIME", *WORDS[:3], *areas("at night.", left=250), *FIXATIONS], id="ids start again"),
        pytest.param([*OWLS[:7], "DISPLAY OFF", *CALIBRATION, "START", "SYNCTIME", *OWLS[7:]], id="off to calibrate"),
        pytest.param([*OWLS[:7], *CALIBRATION, "TRIALID 1", "START", *OWLS[:6], *OWLS[7:]], id="named again"),
        pytest.param([*OWLS[:7], *CALIBRATION, "START", *ELSEWHERE, "SYNCTIME", *OWLS[7:]], id="a trigger again"),
        pytest.param([re.sub(r"RECTANGLE \d", "RECTANGLE 1", step) for step in OWLS[:6]] + FIXATIONS, id="one id"),
        pytest.param([*OWLS[:6], (640, 110), "END", "TRIAL REPEATED", "START", *OWLS], id="begun again"),
    ],
)
def test_only_the_reading_of_the_text_counts(asc, steps):
    assert total_times(asc(*trial(*steps))) == READ


def test_pages_with_no_sign_of_the_turn_are_refused(asc):
    with pytest.raises(InputError, match="line 4: the areas of two pages are sent together"):
        read_corpus(asc(*trial(*OWLS[:6], *areas("A harvest followed it.", 6), *FIXATIONS, *ELSEWHERE)))


def test_pages_whose_areas_come_after_each(asc):
    file = asc(*trial("SYNCTIME", *FIXATIONS, *WORDS, (300, 120), (310, 170), *areas("Rain fell hard.", 6)))
    assert total_times(file) == READ | {"Rain fell hard.": [300, 310, 0]}


def test_quitting_after_the_last_trial_does_not_abort_it(asc):
    assert total_times(asc("TRIALID 1", "START", *OWLS, "TRIAL_RESULT 0", (900, 110), "END", "TRIAL_RESULT -1")) == READ


def test_variables_may_come_ahead_and_after_and_once_for_the_session(asc):
    steps = ["!V TRIAL_VAR list B"]
    for cond, answer in [("a", "yes"), ("b", "no")]:
        steps += [f"!V TRIAL_VAR cond {cond}", *trial(*OWLS), f"!V TRIAL_VAR answer {answer}"]
    assert per_trial(asc(*steps), "list", "cond", "answer") == [["B", "a", "yes"], ["B", "b", "no"]]


def test_a_value_that_may_have_been_cut_off_is_left_out(asc):
    file = asc(*(step for n in (11, 12) for step in [*trial(*OWLS), "!V TRIAL_VAR cond a", f"!V TRIAL_VAR list {n}"]))
    file.write_text(file.read_text()[:-2])
    with noting("the value of list there is left out"):
        assert read_corpus(file).fixations["list"].dropna().unique().tolist() == [11]


def test_aborted_trials_are_left_out_with_a_note(asc):
    steps = []
    for verdict in ["TRIAL ABORTED by user", "Trial aborted", "TRIAL REPEATED", "TRIAL ERROR", "TRIAL_RESULT -1"]:
        steps += [*trial(*OWLS)[:-1], verdict]
    file = asc(*steps, *trial(*OWLS), "TRIAL OK", "EXPERIMENT ABORTED")
    with noting("5 of 6 trial(s) that were aborted"):
        assert per_trial(file, "trial_order") == [[6]]


def test_a_list_of_exclusions_may_name_an_aborted_trial(asc):
    def shown(item, verdict):
        return [*trial(*OWLS)[:-1], f"!V TRIAL_VAR item {item}", verdict]

    file = asc(*shown(1, "TRIAL REPEATED"), *shown(2, "TRIAL ABORTED"), *shown(1, "TRIAL OK"), *shown(3, "TRIAL OK"))
    by_trial = pd.DataFrame({"reader_id": "s1", "text_id": ["1", "3"], "trial_id": ["1", "4"]})
    assert per_trial(file, "trial_order", exclude_trials=by_trial) == [[3]]
    by_text = pd.DataFrame({"reader_id": "s1", "text_id": ["2", "3"]})
    assert per_trial(file, "trial_order", exclude_trials=by_text) == [[3]]
    with pytest.raises(InputError, match="the data do not have"):
        read_corpus(file, exclude_trials=by_text.assign(reader_id="s01"))


def test_a_trial_whose_area_the_tracker_lost_is_left_out(asc):
    file = asc(*trial(*OWLS[:2], "ERROR MESSAGES LOST 1", *OWLS[3:]), *trial(*OWLS))
    assert per_trial(file, "trial_order") == [[2]]


@pytest.mark.parametrize(
    ("sent", "text"),
    [
        (
            [*areas("aa bb"), *areas("cc dd", 3, 340), *areas("ee ff", 5, 300, 400), *areas("gg hh", 7, 340, 400)],
            "aa bb cc dd ee ff gg hh",
        ),
        (areas("גגג בבב אאא"), "אאא בבב גגג"),
        (areas("גגג New York אאא"), "אאא New York גגג"),
        ([*areas("cc", 1, left=160), *areas("bb", 2, left=130), *areas("aa", 3)], "cc bb aa"),
        (["!V IAREA RECTANGLE 1 130 300 190 340 region", *areas("aa bb cc dd", 2)], "aa bb cc dd"),
        ([*areas("cc", 1, left=160), *areas("aa bb", 2), *areas("dd", 4, left=190)], "aa bb cc dd"),
        ([*areas("aa bb cc"), *areas("aa bb cc")], "aa bb cc"),
    ],
    ids=["columns", "Hebrew", "mixed scripts", "transliterated", "region over words", "target first", "sent twice"],
)
def test_words_are_in_the_order_of_the_screen(asc, sent, text):
    assert list(total_times(asc(*trial("SYNCTIME", *sent, (200, 110))))) == [text]


def test_a_windows_encoding_keeps_a_letter_at_the_end_of_a_line(asc):
    file = asc(*trial("SYNCTIME", *areas("Zoë ferme le café"), (200, 110)), encoding="cp1252")
    assert list(total_times(file)) == ["Zoë ferme le café"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("!V IAREA RECTANGLE 6 400 300 x 340 again", "line 12: the area .* cannot be read"),
        ("!V IAREA STAR 6 400 300 440 340 again", "line 12: the area .* cannot be read"),
        ("REGION CHAR 0 1 a 400 300", "line 12: the area .* cannot be read"),
        ("!V TRIAL_VAR_DATA 1 very high", "line 12: TRIAL_VAR_DATA has 3 values for the 2 labels"),
    ],
)
def test_what_is_not_understood_stops_with_its_line(asc, step, message):
    with pytest.raises(InputError, match=message):
        read_corpus(asc(*trial(*OWLS, step), "TRIAL_VAR_LABELS item cond"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("ELLIPSE\t1\t100\t300\t150\t340\tOwls\nFREEHAND\t2\t150,300\t200,300\t175,340\thunt\n", "Owls hunt"),
        (
            'RECTANGLE 1 100 300 170 340 "Run,"\nRECTANGLE 2 170 300 200 340 he\nRECTANGLE 3 200 300 260 340 said.\n',
            '"Run," he said.',
        ),
        ('RECTANGLE\t1\t100\t300\t170\t340\t"""Run,"""\t\t\nRECTANGLE\t2\t170\t300\t200\t340\the\n', '"Run," he'),
        ('"RECTANGLE" 1.0 100 300 150 340 "Owls"\n"RECTANGLE" 2.0 150 300 200 340 "hunt"\n', "Owls hunt"),
        ("RECTANGLE 1 100 300 150 340 Owls\nRECTANGLE 2 150 300 hunt\n", "a.ias, line 2: the area"),
        (
            "0 -900 RECTANGLE 1 100 300 150 340 Owls\n-900 -1800 RECTANGLE 1 90 300 140 340 Owls\n",
            "line 2: this area comes",
        ),
    ],
)
def test_files_of_areas(asc, tmp_path, content, expected):
    (tmp_path / "a.ias").write_text(content)
    file = asc(*trial("!V IAREA FILE a.ias", (200, 110)))
    if "line" in expected:
        with pytest.raises(InputError, match=expected):
            read_corpus(file)
    else:
        assert list(total_times(file)) == [expected]


def test_head_referenced_values_alone_are_refused(asc):
    file = asc(*trial(*OWLS))
    file.write_text("EVENTS\tHREF\tRIGHT\n" + file.read_text())
    with pytest.raises(InputError, match="line 10: this fixation has only HREF coordinates"):
        read_corpus(file)


def test_degrees_come_from_the_files_resolution(asc):
    # At 40 pixels a degree, 15 pixels are within half a degree, and 25 are not.
    file = asc(*trial(*OWLS[:6], (200, 110), (50, 125), (210, 170), (50, 195)))
    assert read_corpus(file, merge_short=80, merge_within="0.5deg").fixations["duration"].tolist() == [250, 210, 50]
    file.write_text(file.read_text().replace("40.0", "."))
    with pytest.raises(InputError, match="needs the screen's scale"):
        read_corpus(file, merge_short=80, merge_within="0.5deg")
