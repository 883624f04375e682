"""Results of Ibex Farm and PCIbex. The tests write them as the servers do, from experiments whose truth they know."""

import csv
import hashlib
import io
import math
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pytest

import eyetools
from eyetools import InputError, read_corpus
from eyetools.messages import collect_notes

FILES = Path(__file__).parents[1] / "cases" / "files"
IBEX, PCIBEX = FILES / "ibex-results.txt", FILES / "pcibex-results.csv"
ANY_HASH = re.compile("[0-9a-f]{32}")
IBEX_NAMES = ["Time results were received", "MD5 hash of participant's IP address", "Controller name"]
IBEX_NAMES += ["Item number", "Element number", "Type", "Group"]
PENN_NAMES = ["Results reception time", *IBEX_NAMES[1:3], "Order number of item", "Inner element number", "Label"]
PENN_NAMES += ["Latin Square Group", "PennElementType", "PennElementName", "Parameter", "Value", "EventTime"]
DASHED = ["Word number", "Word", "Reading time", "Newline?", "Sentence (or sentence MD5)"]
QUESTION = ["Question (NULL if none)", "Answer", "Whether or not answer was correct (NULL if N/A)"]
QUESTION += ["Time taken to answer"]
MAZE = ["Word number", "Word", "Alternative", "Word on (0=left, 1=right)", "Correct", "Reading time to first answer"]
MAZE += ["Sentence", "Total time to correct answer"]


@dataclass
class Trial:
    number: int
    label: str
    item: int | None
    words: list
    times: list
    scores: list = field(default_factory=list)
    logged: dict = field(default_factory=dict)


def escaped(value):
    return str(value).replace(",", "%2C")


def written(trial):
    """What the controllers write: the element's number, the controller, and its cells by name."""
    for place, (word, time) in enumerate(zip(trial.words, trial.times, strict=True), 1):
        yield 0, "DashedSentence", dict(zip(DASHED, [place, word, time, "false", " ".join(trial.words)], strict=True))
    for element, score in enumerate(trial.scores, 1):
        yield element, "Question", dict(zip(QUESTION, ["Well, did it?", "Yes", score, 900], strict=True))


def ibex_lines(trials, person=None):
    """Each line's names and cells, but for the first two cells."""
    if person:
        for name, value in (person | {"_REACTION_TIME_": 5000}).items():
            yield [*IBEX_NAMES, "Field name", "Field value"], ["Form", 0, 0, "intro", "NULL", name, value]
    for trial in trials:
        for element, controller, cells in written(trial):
            start = [controller, trial.number, element, trial.label, trial.item or "NULL"]
            yield [*IBEX_NAMES, *cells], [*start, *cells.values()]


def penn_line(trial, kind, name, parameter, value, more=None):
    more = more or {}
    start = ["PennController", trial.number, 0, trial.label, "NULL", kind, name, parameter, value, 1700000000123]
    return [*PENN_NAMES, *trial.logged, *more, "Comments"], [*start, *trial.logged.values(), *more.values(), "NULL"]


def penn_lines(trials, person=None):
    for name, value in (person or {}).items():
        yield penn_line(Trial(0, "intro", None, [], []), "TextInput", name, "Final", value)
    for trial in trials:
        yield penn_line(trial, "PennController", trial.number, "_Trial_", "Start")
        for _, controller, cells in written(trial):
            (_, parameter), (_, value), *more = cells.items()
            yield penn_line(trial, f"Controller-{controller}", controller, parameter, value, dict(more))
        yield penn_line(trial, "PennController", trial.number, "_Trial_", "End")


def comments_for(names, style):
    """The comments above each line, in the styles that the servers have."""
    place = 0
    while place < len(names):
        own, before = names[place], names[place - 1] if place else []
        size = 2 if style == "groups" and place + 1 < len(names) and names[place + 1] != own else 1
        group, length = names[place : place + size], size
        while style != "each line" and names[place + length : place + length + size] == group:
            length += size
        if style == "each line":
            yield ["# ...First 7... " + " -- ".join(f"[{n}] {name}" for n, name in enumerate(own[7:], 8))]
        elif size == 2:
            block = ["# The lines below this comment are in groups of 2.", "#"]
            for turn, layout in enumerate(group, 1):
                block += [f"# Line {turn}:", *(f"#     Col. {n}: {name}." for n, name in enumerate(layout, 1))]
            yield block
        elif style == "changes" and before:
            same = next(n for n, pair in enumerate(zip(own, before, strict=False)) if pair[0] != pair[1])
            yield [f"# {n}. {name}." for n, name in enumerate(own, 1) if n > same]
        else:
            yield ["# Columns below this comment are as follows:", *(f"# {n}. {x}." for n, x in enumerate(own, 1))]
        yield from [[]] * (length - 1)
        place += length


def sending(received, lines, style="blocks", address="10.0.0.1"):
    """One reader's results as text."""
    names, rows = zip(*lines, strict=True)
    text = ["#", "# Results on Monday.", "# USER AGENT: Mozilla/5.0 (X11; Linux) (KHTML, like Gecko)"]
    text += ["# Design number was non-random = 0", "#"]
    for comments, row in zip(comments_for(list(names), style), rows, strict=True):
        cells = [received, hashlib.md5(address.encode()).hexdigest(), *row]
        text += [*comments, ",".join(map(escaped, cells))]
    return "".join(line + "\n" for line in text)


def without_comments(text):
    return "".join(line + "\n" for line in text.splitlines() if not line.startswith("#"))


def as_sheet(text):
    rows = [line.split(",") for line in text.replace(",false,", ",FALSE,").splitlines()]
    return [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]


def saved_again(text, separator):
    """As a spreadsheet saves it: every line is padded, and a cell with a quote mark is quoted."""
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows(as_sheet(text))
    return saved.getvalue()


@pytest.fixture
def save(tmp_path):
    def write(text, name="results.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    return write


def times_of(source, **options):
    """Each reader's words and times, trial by trial."""
    corpus = source if isinstance(source, eyetools.Corpus) else read_corpus(source, **options)
    rows = corpus.measures
    trials = rows.groupby(["reader_id", "trial_order"], sort=False)
    return [(reader, " ".join(trial["word"]), trial["rt"].tolist()) for (reader, _), trial in trials]


def per_trial(corpus, *names):
    rows = corpus.measures.drop_duplicates(["reader_id", "trial_order"])[list(names)]
    return rows.astype(object).where(rows.notna(), None).to_numpy().tolist()


IBEX_TIMES = [
    ("1600000000", "After lunch, Ada slept.", [300, 310, 320, 330]),
    ("1600000000", "Geese fly south.", [340, 350, 360]),
    ("1600003600", "Geese fly south.", [440, 450, 460]),
    ("1600003600", "After lunch Ada slept.", [400, 410, 420, 430]),
]
PCIBEX_TIMES = [
    ("1700000000", "Sadly, plums rot.", [300, 310, 320]),
    ("1700000000", "Moles dig long tunnels.", [330, 340, 350, 360]),
    ("1700003600", "Moles dig long tunnels.", [430, 440, 450, 460]),
    ("1700003600", "Sadly, plums rot.", [400, 410, 420]),
]
BOTH = pytest.mark.parametrize(("path", "times"), [(IBEX, IBEX_TIMES), (PCIBEX, PCIBEX_TIMES)], ids=["ibex", "pcibex"])
OWLS = Trial(1, "a", 1, ["Owls", "hunt."], [300, 310])


def test_ibex_gives_a_row_for_each_word_with_its_item_condition_and_accuracy():
    corpus = read_corpus(IBEX)
    assert (corpus.record["format"], times_of(corpus)) == ("ibex", IBEX_TIMES)
    assert per_trial(corpus, "text_id", "item", "condition", "accuracy", "answer_time") == [
        ["1_comma", "1", "comma", 1, 1437],
        ["filler_3", "filler_3", "filler", None, None],
        ["filler_3", "filler_3", "filler", None, None],
        ["1_nocomma", "1", "nocomma", 1, 1585],
    ]


def test_pcibex_finds_the_time_behind_the_logged_columns():
    assert times_of(PCIBEX) == PCIBEX_TIMES
    table = eyetools.features(PCIBEX, per="reader-word", add="length", lags=1)
    assert table["item"].tolist() == ["1"] * 3 + ["2"] * 8 + ["1"] * 3
    assert table["length_lag1"].tolist()[1:3] == [5, 5]


WORDS = ["Owls", "hunt,", "NA", "NULL", "#1", '"Go', 'on."', '"so"', "50%", "%20", "a;b", "né", "old man"]


def random_readers(draw):
    """Readers of a Latin square with a filler, each in an order of their own."""
    texts = {}
    for item in (1, 2):
        for label in "ab":
            texts[item, label] = [f"{label}{item}", *draw.choices(WORDS, k=draw.randint(1, 4))]
    texts[None, "filler"] = draw.sample(WORDS, len(WORDS))
    further = draw.sample(["list", "cloze", "note"], draw.randint(0, 3))
    readers = []
    for reader in range(draw.randint(1, 3)):
        trials = []
        for number, ((item, label), words) in enumerate(texts.items(), 1):
            if item is None or label == "ab"[(reader + item) % 2]:
                times = [draw.randint(1, 900) * 10 + reader for _ in words]
                scores = draw.choices([0, 1, "NULL"], k=draw.randint(0, 2))
                logged = {"item": item, "cond": label, **dict.fromkeys(further, "x, y")} if item else {}
                trials.append(Trial(number, label, item, words, times, scores, logged))
        draw.shuffle(trials)
        readers.append(trials)
    return readers


@pytest.mark.parametrize(
    ("style", "change"),
    [
        ("blocks", "none"),
        ("blocks", "no comments"),
        ("blocks", ";"),
        ("groups", "sent twice"),
        ("groups", ","),
        ("each line", "none"),
        ("each line", "\t"),
        ("changes", "sent twice"),
        ("changes", "no comments"),
        ("changes", ","),
        ("changes", ";"),
    ],
)
def test_random_experiments_are_read_back(save, style, change):
    readers = random_readers(random.Random(style + change))
    lines = penn_lines if style == "changes" else ibex_lines
    sent = [*enumerate(readers), *([(9, readers[0])] if change == "sent twice" else [])]
    text = "".join(sending(1600000000 + n, lines(trials, {"age": 20}), style) for n, trials in sent)
    if change == "no comments":
        text = without_comments(text)
    elif len(change) == 1:
        text = saved_again(text, change)

    corpus = read_corpus(save(text, "results"))
    every = [(str(1600000000 + n), trial) for n, trials in enumerate(readers) for trial in trials]
    assert times_of(corpus) == [(reader, " ".join(trial.words), trial.times) for reader, trial in every]
    texts = corpus.texts()
    assert [list(texts[name].words) for [name] in per_trial(corpus, "text_id")] == [trial.words for _, trial in every]
    scores = [[score for score in trial.scores if score != "NULL"] for _, trial in every]
    if any(scores):
        assert per_trial(corpus, "accuracy") == [[sum(own) / len(own) if own else None] for own in scores]
    if (style, change) != ("changes", "no comments"):
        assert per_trial(corpus, "item", "age") == [[str(trial.item or "filler_5"), 20] for _, trial in every]
    assert not ANY_HASH.search(corpus.measures.to_csv() + str(corpus.record))


# Files as they are kept


@BOTH
@pytest.mark.parametrize(
    "change",
    [
        without_comments,
        lambda text: saved_again(text, ";"),
        lambda text: saved_again(without_comments(text), ","),
        lambda text: text.replace("\n", ";;\r\n"),
        lambda text: "".join(f'"{line}"\n' for line in text.splitlines()),
        lambda text: "Pilot of March\n\n" + text.replace("\n", "\r"),
        lambda text: text + text,
        lambda text: without_comments(text + text),
        lambda text: text[:-4],
        lambda text: pd.read_csv(io.StringIO(text), comment="#", header=None, names=range(17)).to_csv(),
        lambda text: re.sub(r"^(\d)(\d{9}),", r"\1.\2E+09,", text, flags=re.MULTILINE),
        lambda text: text.replace("DashedSentence", "CentredSentence"),
    ],
)
def test_a_file_that_was_saved_again_gives_the_same(save, path, times, change):
    assert times_of(save(change(path.read_text()))) == times


@BOTH
def test_workbooks_and_data_frames_give_the_same(tmp_path, path, times):
    pd.DataFrame(as_sheet(path.read_text())).to_excel(tmp_path / "results.xlsx", header=False, index=False)
    assert times_of(tmp_path / "results.xlsx") == times
    assert times_of(pd.read_csv(path, comment="#", header=None, names=range(17))) == times


def test_a_header_names_the_logged_and_the_added_columns(save):
    """R's usual function gives the names of the widest lines, pads the others, and writes row numbers."""
    names = [*PENN_NAMES, "item", *DASHED[2:], "Comments"]
    frame = pd.DataFrame(as_sheet(without_comments(PCIBEX.read_text())), columns=names).replace("", "NA")
    frame = frame.rename(columns=lambda name: re.sub(r"\W", ".", name)).assign(site="north")
    corpus = read_corpus(save(frame.to_csv(quoting=csv.QUOTE_ALL)))
    assert times_of(corpus) == PCIBEX_TIMES
    assert per_trial(corpus, "item", "site") == [[item, "north"] for item in "1221"]


def test_ids_do_not_change_when_results_are_added_or_split_over_files(save, tmp_path):
    first, second = re.split(r"(?=#\n# Results on)", IBEX.read_text())[1:]
    assert times_of(save(first, "week-1.txt")) == IBEX_TIMES[:2]
    assert times_of(save(second, "week-2.txt")) == IBEX_TIMES[2:]
    save(first + second, "whole")
    save("#\n# Results on Monday.\n[false,0,[],[]]\n", "raw_results")
    assert times_of(tmp_path) == IBEX_TIMES


def test_two_readers_of_one_second_and_one_address_are_two(save):
    text = IBEX.read_text().replace("1600003600", "1600000000")
    assert [reader for reader, _, _ in times_of(save(text))] == ["1600000000"] * 2 + ["1600000000-2"] * 2
    with pytest.raises(InputError, match=r"line 9: item 3 comes again.*Only the comments"):
        read_corpus(save(without_comments(text)))


def test_results_that_were_sent_midway_and_at_the_end_count_once(save):
    rain = Trial(2, "a", 2, ["Rain", "fell."], [320, 330])
    text = sending(1600000000, ibex_lines([OWLS])) + sending(1600000500, ibex_lines([OWLS, rain]))
    assert times_of(save(text)) == [("1600000000", "Owls hunt.", [300, 310]), ("1600000000", "Rain fell.", [320, 330])]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1600000000,", ",", "line 19 is neither a comment nor a result"),
        ("1600000000,", "#REF!,", "line 19 is neither a comment nor a result"),
        ("3,Ada,320", "3,,320", "line 21: the word is missing"),
        ("Ada,320", "Ada,fast", "line 21: the reading time is 'fast'"),
        ("Ada,320", "Ada,1,320", "line 21: the cells of this result are not those"),
        ("2,lunch%2C,310", "2,lunch,,310", "line 20: the cells of this result are not those"),
        ("comma,1,3,Ada", "comma,1,third,Ada", "line 21 has a reading time, but no number"),
        (",Question,2,1,nocomma,1,Did Ada sleep?,Yes,1,1585", "", "line 102 is neither a comment nor a result"),
        (",Yes,1,1437", ",Yes,maybe,1437", "line 35: the cells of this result are not those"),
    ],
)
def test_a_damaged_line_is_named_without_its_hash(save, old, new, message):
    with pytest.raises(InputError, match=message) as error:
        read_corpus(save(IBEX.read_text().replace(old, new, 1)))
    assert not ANY_HASH.search(str(error.value))


def test_rounded_times_do_not_join_readers(save):
    text = re.sub(r"^160\d+", "1.60E+09", without_comments(IBEX.read_text()), flags=re.MULTILINE)
    with pytest.raises(InputError, match="line 1: a spreadsheet has rounded"):
        read_corpus(save(text))


def test_results_without_reading_times_are_refused_with_what_they_have(save):
    kept = [line for line in PCIBEX.read_text().splitlines() if "DashedSentence" not in line]
    with pytest.raises(InputError, match=r"no reading times of words \(it has: PennController\).*\.log\(\)"):
        read_corpus(save("\n".join(kept)))


# Readers, items and words


def test_an_id_from_a_form_can_name_the_readers_and_a_repeated_one_is_a_question(save):
    sent = [(1600000000, "w7", 300), (1600000100, "w8", 400), (1600000200, "w7", 500)]
    text = [
        sending(at, ibex_lines([Trial(1, "a", 1, ["Owls"], [time])], {"worker_id": name, "native": "yes"}))
        for at, name, time in sent
    ]
    path = save("".join(text[:2]).replace(",native,yes", ",native,yes\nand a new line"))
    assert times_of(path, columns={"reader_id": "worker_id"}) == [("w7", "Owls", [300]), ("w8", "Owls", [400])]
    path = save("".join(text))
    with pytest.raises(InputError, match="1600000000, 1600000200 have the same worker_id"):
        read_corpus(path)
    rows = read_corpus(path, columns={"reader_id": "worker_id"}).measures
    assert rows[["reader_id", "trial_id"]].to_numpy().tolist() == [["w7", "1"], ["w8", "1"], ["w7", "2"]]
    once = times_of(path, columns={"reader_id": "submission"}, exclude={"submission": "1600000200"})
    assert [reader for reader, _, _ in once] == ["1600000000", "1600000100"]


def test_a_filler_keeps_its_own_text_where_it_has_an_items_number(save):
    filler = Trial(2, "filler", None, ["Owls", "hunt", "mice."], [1, 2, 3], logged={"item": 1})
    target = Trial(1, "target", None, ["Owls", "hunt"], [4, 5], logged={"item": 1})
    corpus = read_corpus(save(sending(1600000000, penn_lines([filler, target]), "changes")))
    assert {name: len(text.words) for name, text in corpus.texts().items()} == {"1_filler": 3, "1_target": 2}


def test_pcibexs_order_numbers_are_no_items(save):
    """Each list counts its own rows, so the same number can be any sentence."""
    lists = [["Owls", "hunt."], ["Rain", "fell."]]
    text = [
        sending(1600000000 + n, penn_lines([Trial(1, "t", None, own, [1, 2])]), "changes")
        for n, own in enumerate(lists)
    ]
    corpus = read_corpus(save("".join(text)))
    assert per_trial(corpus, "text_id") == [["1"], ["2"]]
    assert not {"item", "text_id_source"} & set(corpus.measures)


def test_logged_columns_with_our_names_do_not_replace_ours(save):
    logged = {"RT": 1500, "word": "noun", "Reading time": 7, "story": 4}
    path = save(sending(1600000000, penn_lines([Trial(1, "t", None, OWLS.words, OWLS.times, [], logged)]), "changes"))
    corpus = read_corpus(path, columns={"text_id": "story"})
    assert times_of(corpus) == [("1600000000", "Owls hunt.", [300, 310])]
    assert per_trial(corpus, "item", "RT_source", "word_source", "Reading time") == [["4", 1500, "noun", 7]]


def test_blank_words_are_left_out_and_a_second_sentence_runs_on(save):
    first = list(ibex_lines([Trial(1, "a", 1, ["", "Night", "fell.", ""], [90, 300, 310, 95])]))
    second = [(names, [*cells[:2], 1, *cells[3:]]) for names, cells in ibex_lines([OWLS])]
    rows = read_corpus(save(sending(1600000000, first + second))).measures
    assert rows[["word_index", "word", "rt", "sentence_index", "word_in_sentence"]].to_numpy().tolist() == [
        [1, "Night", 300, 1, 1],
        [2, "fell.", 310, 1, 2],
        [3, "Owls", 300, 2, 1],
        [4, "hunt.", 310, 2, 2],
    ]


def test_deleted_lines_and_a_cut_sentence_shift_no_word(save):
    lines = [line for line in IBEX.read_text().splitlines() if ",1,After," not in line and ",Question," not in line]
    corpus = read_corpus(save(without_comments("\n".join(lines))[:-8]))
    assert corpus.measures["word_index"].tolist()[-3:] == [2, 3, 4]
    assert corpus.texts()["1_nocomma"].words == ("After", "lunch", "Ada", "slept.")


def test_the_maze_counts_from_zero_and_has_no_time_after_a_mistake(save):
    choices = [("Owls", "yes", 700), ("hunt", "no", 900), ("mice.", "no", "None")]
    lines = [
        ([*IBEX_NAMES, *MAZE], ["Maze", 1, 0, "a", 1, place, word, "of", 0, right, time, "Owls hunt mice.", time])
        for place, (word, right, time) in enumerate(choices)
    ]
    text = sending(1600000000, lines)
    for content in (text, without_comments(text), saved_again(text, ";")):
        rows = read_corpus(save(content)).measures
        shown = rows[["word_index", "rt", "correct", "maze_accuracy"]].astype("float64").fillna(-1)
        assert shown.to_numpy().tolist() == [[1, 700, 1, 0.5], [2, 900, 0, 0.5], [3, -1, -1, 0.5]]


# Answers


def test_a_judgment_after_the_sentence_is_kept_and_is_no_accuracy(save):
    lines = [(names, ["DashedAcceptabilityJudgment", *cells[1:]]) for names, cells in ibex_lines([OWLS])]
    lines.append(([*IBEX_NAMES, *QUESTION], ["DashedAcceptabilityJudgment", 1, 0, "a", 1, "NULL", 6, "NULL", 800]))
    corpus = read_corpus(save(without_comments(sending(1600000000, lines))))
    assert (per_trial(corpus, "answer", "answer_time"), "accuracy" in corpus.measures) == ([[6, 800]], False)


def test_a_question_in_a_trial_of_its_own_goes_to_the_sentence_with_its_item(save):
    trials = [Trial(1, "t", None, OWLS.words, OWLS.times, [], {"item": 7})]
    trials += [Trial(2, "q", None, [], [], [0], {"item": 7}), Trial(3, "check", None, [], [], [1])]
    with collect_notes() as notes:
        corpus = read_corpus(save(sending(1600000000, penn_lines(trials), "changes")))
    assert per_trial(corpus, "accuracy") == [[0]]
    assert any("1 answer(s) belong to no sentence" in note for note in notes)


def test_a_pressed_key_is_scored_by_the_logged_right_answer(save):
    text = ""
    for reader, keys in enumerate(["FJ", "JJ"]):
        lines = []
        for item, (key, right) in enumerate(zip(keys, "fj", strict=True), 1):
            trial = Trial(item, "t", None, [f"Word{item}"], [300 + reader], [], {"item": item, "correct": right})
            lines += [*penn_lines([trial]), penn_line(trial, "Key", "reply", "PressedKey", key)]
        text += sending(1600000000 + reader, lines, "changes")
    assert per_trial(read_corpus(save(text)), "reply", "accuracy") == [["F", 1], ["J", 1], ["J", 0], ["J", 1]]
    kept = read_corpus(save(text), exclude_readers="accuracy < 75%")
    assert set(kept.measures["reader_id"]) == {"1600000000"}


# The hashes


def test_a_converted_corpus_has_no_hash_and_opens_as_it_was(cli, tmp_path):
    result = cli("convert", PCIBEX, "-o", tmp_path / "study")
    assert result.exit_code == 0
    assert not ANY_HASH.search(result.stderr + (tmp_path / "study" / "measures.csv").read_text())
    assert not re.search(r"\b[0-9a-f]{32}\b", "".join(file.read_text() for file in (tmp_path / "study").iterdir()))
    assert times_of(tmp_path / "study") == PCIBEX_TIMES
    tables = [
        cli("features", source, "--add", "length", "--per", "reader-word") for source in (PCIBEX, tmp_path / "study")
    ]
    assert tables[0].stdout == tables[1].stdout != ""


@pytest.mark.parametrize(
    "option", ["text", "table", "measures", "folder", "meco", "words", "reader_table", "item_table"]
)
def test_no_other_format_or_option_reads_the_hashes(option):
    added = option in ("words", "reader_table", "item_table")
    with pytest.raises(InputError, match="hashes of IP addresses") as error:
        read_corpus(["Owls hunt."], **{option: IBEX}) if added else read_corpus(IBEX, format=option)
    assert not ANY_HASH.search(str(error.value))


def test_a_header_row_does_not_make_a_plain_table_of_the_results(save):
    header = "time,subject,controller,item,element,type,group,position,word,rt,newline,sentence\n"
    corpus = read_corpus(save(header + without_comments(IBEX.read_text())))
    assert times_of(corpus) == IBEX_TIMES
    assert not ANY_HASH.search(corpus.measures.to_csv())


def test_results_from_which_a_lab_took_some_columns_are_a_table_of_measures(save):
    lines = [line.split(",")[:10] for line in IBEX.read_text().splitlines() if ",DashedSentence," in line]
    names = [*IBEX_NAMES, "Word number", "Word", "RT"]
    rows = read_corpus(save(pd.DataFrame(lines, columns=names).to_csv(index=False))).measures
    assert rows[["reader_id", "word", "RT"]].to_numpy().tolist()[1::7] == [["1", "lunch,", 310], ["2", "fly", 450]]
    assert not ANY_HASH.search(rows.to_csv())


@pytest.mark.parametrize("reader", [None, "hash", "own"])
def test_a_labs_own_table_loses_its_column_of_hashes(save, reader):
    hashes = [hashlib.md5(name).hexdigest() for name in (b"a", b"a", b"b", b"b")]
    table = pd.DataFrame({"item": 1, "position": [1, 2] * 2, "word": OWLS.words * 2, "rt": [1, 2, 3, 4]})
    table["MD5.hash.of.participant.s.IP.address"] = hashes
    if reader:
        table["subject"] = hashes if reader == "hash" else ["1", "1", "2", "2"]
    corpus = read_corpus(save(table.to_csv(index=False)))
    assert corpus.measures[["reader_id", "rt"]].to_numpy().tolist() == [["1", 1], ["1", 2], ["2", 3], ["2", 4]]
    assert not ANY_HASH.search(corpus.measures.to_csv() + corpus.words.to_csv() + str(corpus.record))


def test_no_analysis_shows_a_hash_or_takes_it_for_the_reader(save, tmp_path):
    header = "time,subject,controller,item,element,type,group,position,word,rt,newline,sentence\n"
    with_header = save(header + without_comments(IBEX.read_text()))
    wrong = {"measures": "rt", "columns": {"word_index": "place"}, "output": tmp_path / "out"}
    calls = [
        lambda: eyetools.experiment(IBEX, "type", **wrong),
        lambda: eyetools.experiment(with_header, "type", **wrong),
        lambda: eyetools.describe(IBEX),
    ]
    for call in calls:
        with pytest.raises(InputError, match=r"no table has a column place|rows of Ibex's results") as error:
            call()
        assert not ANY_HASH.search(str(error.value))


# A whole study


def simulated_study(lines, style):
    """16 readers of 12 items, in which word 3 takes 20% longer in the hard condition. The last reader guesses."""
    draw, text = random.Random(1), ""
    for reader in range(16):
        speed, trials = draw.gauss(0, 0.15), []
        for item in range(1, 13):
            label = ["easy", "hard"][(reader + item) % 2]
            words = ["The", f"owl{item},", {"easy": "hunted", "hard": "haunted"}[label], "mice."]
            slowing = [0, 0, math.log(1.2) if label == "hard" else 0, 0]
            times = [round(350 * math.exp(speed + item / 100 + more + draw.gauss(0, 0.1))) for more in slowing]
            score = item % 2 if reader == 15 else 1
            logged = {"item": item, "condition": label}
            trials.append(Trial(2 * item + (label == "hard"), label, item, words, times, [score], logged))
        trials.append(Trial(99, "filler", None, ["Rain", "fell", "today."], [300] * 3, [1], {"condition": "filler"}))
        draw.shuffle(trials)
        text += sending(1600000000 + reader, lines(trials), style)
    return text


@pytest.mark.needs_r
@pytest.mark.parametrize(("lines", "style"), [(ibex_lines, "groups"), (penn_lines, "changes")])
def test_an_experiment_finds_its_planted_effect(save, tmp_path, lines, style):
    options = {"measures": "rt", "regions": {"target": "3"}, "random": "intercepts", "cores": 1}
    options |= {"exclude": {"condition": "filler"}, "exclude_readers": "accuracy < 75%"}
    results = eyetools.experiment(save(simulated_study(lines, style)), "condition", output=tmp_path / "out", **options)
    assert results.tables["effects"]["estimate"][1] == pytest.approx(math.log(1.2), abs=0.03)
    assert results.tables["means"]["n"].tolist() == [15, 15]
    address = hashlib.md5(b"10.0.0.1").hexdigest().encode()
    assert not any(address in file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file())


# Logged and added columns


def penn_file(save, *readers):
    """PCIbex's results, from each reader's lines."""
    return save("".join(sending(1600000000 + n, lines, "changes") for n, lines in enumerate(readers)))


def keyed(item, right, *keys, element="reply", scores=()):
    """The lines of a sentence that is answered by key."""
    trial = Trial(item, "t", None, [f"Word{item}"], [300], list(scores), {"item": item, "correct": right})
    return [*penn_lines([trial]), *(penn_line(trial, "Key", element, "PressedKey", key) for key in keys)]


@pytest.mark.parametrize("server", ["ibex", "pcibex"])
def test_columns_that_a_lab_added_word_by_word_stay_with_their_words(save, server):
    trials = [Trial(1, "a", 1, OWLS.words, OWLS.times), Trial(2, "a", 2, ["Rain", "fell."], [320, 330])]
    lines = [line for line in (ibex_lines if server == "ibex" else penn_lines)(trials) if "Newline?" in line[0]]
    frame = pd.DataFrame(as_sheet(without_comments(sending(1600000000, lines))), columns=lines[0][0])
    frame = frame.assign(region=["pre", "target", "pre", "pre"], logRT=[5.7, 5.74, 5.77, 5.8], site="north")
    table = eyetools.features(save(frame.to_csv(index=False)), add="none")
    assert table["region"].tolist() == ["pre", "target", "pre", "pre"]
    assert (table["logRT"].tolist(), set(table["site"])) == ([5.7, 5.74, 5.77, 5.8], {"north"})


@pytest.mark.parametrize(("item", "condition"), [("Item", "Condition"), ("item_id", "cond")])
def test_templates_may_spell_the_item_and_the_condition_differently(save, item, condition):
    readers = []
    for version, number in (("a", 2), ("b", 3)):
        practice = Trial(1, "practice", None, ["Rain"], [200], logged={"item": 9, "condition": "p"})
        target = Trial(number, "exp", None, [f"Owls{version}"], [300], logged={item: 1, condition: version})
        readers.append(penn_lines([practice, target]))
    found = per_trial(read_corpus(penn_file(save, *readers)), "text_id", "item", "condition")
    assert found[1::2] == [["1_a", "1", "a"], ["1_b", "1", "b"]]


def test_a_forms_field_is_not_the_trials_condition_or_item(save):
    corpus = read_corpus(save(sending(1600000000, ibex_lines([OWLS], {"condition": "none", "item": "pen"}))))
    assert per_trial(corpus, "condition", "item", "condition_source", "item_source") == [["a", "1", "none", "pen"]]


def test_two_results_with_one_id_are_a_question_also_if_there_are_no_others(save):
    trials = [Trial(1, "t", None, ["Owls"], [time], logged={"participant": "P1"}) for time in (300, 400)]
    with pytest.raises(InputError, match="1600000000, 1600000001 have the same participant"):
        read_corpus(penn_file(save, *(penn_lines([trial]) for trial in trials)))


@pytest.mark.parametrize(
    ("lines", "accuracy"),
    [
        ([*keyed(1, "F", scores=[1]), *keyed(2, "J", "F"), *keyed(3, "F", "F")], [1, 0, 1]),
        ([*keyed(1, "F", "F"), *keyed(2, "J", "F", "J")], [1, 0]),
        ([*keyed(1, "F", "F"), *keyed(2, "J", "J", element="other"), *keyed(3, "F", "J", element="other")], [1, 1, 0]),
        ([*keyed(1, "F", "F"), *keyed(2, "J", "F"), *keyed(3, "J", "NA")], [1, 0, None]),
    ],
    ids=["beside a question", "first press", "an element for each template", "always one key"],
)
def test_keys_are_scored_trial_by_trial(save, lines, accuracy):
    assert per_trial(read_corpus(penn_file(save, lines)), "accuracy") == [[score] for score in accuracy]


@pytest.mark.parametrize("name", ["item", "sentence_id"])
def test_a_key_in_a_trial_of_its_own_is_scored_by_what_that_trial_logged(save, name):
    lines = []
    for item, right in ((1, "F"), (2, "J")):
        lines += penn_lines([Trial(2 * item, "t", None, [f"Word{item}"], [300], [], {name: item})])
        question = Trial(2 * item + 1, "q", None, [], [], [], {name: item, "correct": right})
        lines.append(penn_line(question, "Key", "reply", "PressedKey", "F"))
    assert per_trial(read_corpus(penn_file(save, lines)), "correct", "accuracy") == [["F", 1], ["J", 0]]


def test_choices_that_are_spelt_unlike_the_right_answer_are_not_scored(save):
    with collect_notes() as notes:
        corpus = read_corpus(penn_file(save, [*keyed(1, "yes", "F"), *keyed(2, "no", "J")]))
    assert "accuracy" not in corpus.measures
    assert any("unclear what to compare (reply with correct)" in note for note in notes)
