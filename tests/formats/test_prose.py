import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eyetools import InputError, read_corpus
from eyetools.io import read_table

HASH = "f9664ea1803311b35f81d07d8c9e072d"
IBEX_ROWS = "".join(
    f"1600000000,{HASH},Rating,{n},0,comma,1,Grey owls hunt {word} at night.,5\n"
    for n, word in enumerate(["mice", "voles", "moths"], 1)
)
PROSE = {
    "one line": "Owls hunt.",
    "one word": "owls",
    "words": "owls\nhunt\n1984\ndon't\nice-cream\ntAbLe\nBLICK",
    "words, of which text is the first": "text\nbook\npage",
    "pairs of words": "cat, dog\nsun, moon\nday, night",
    "lower case": "the owl hunts\nthe rain fell\nthe dog barks",
    "numbers": "In 1984, 12 of 30 men left.\n3,500 grey owls paid $5.20 (17%) for it at 9:30.\nThen COVID-19 came 2nd.",
    "decimal commas": "Das kostet 3,50 Euro.\nEr lief 2,5 km.",
    "quantities that count up": "3 men came.\n4 women left.\n5 dogs barked.",
    "judgements": "The horse [raced] fell.\n*The dogs barks.\n?Who did you see that left?\n#The idea slept.",
    "morphemes": "ev-ler-im-de kal-dı-m.\nkitab-ı oku=du.",
    "speakers": "customer: a coffee, please.\nbarista: anything else?\nA: yes\nB: no",
    "one line with a lost space": "Yes,he did.",
    "indented lines": "\tOwls hunt,\n\tand rain falls.",
    "Chinese with Latin commas": "他走了,我也走了。\n天气很好,我们去公园。",
    "a number first": "12 owls hunted.\n3 dogs barked.\n40 cats slept.",
    "a number last": "He was born in 1984.\nShe was born in 1990.\nIt was made in 2001.",
    "commas": "Well, owls hunt.\nSadly, rain fell.\nLuckily, dogs bark.",
    "semicolons": "Owls hunt; mice hide.\nRain fell; we left.\nDogs bark; cats run.",
    "a lost space": "Owls hunt,and mice hide in the grass.\nRain fell.",
    "speech": '"Go," she said.\n[1] "No," he said.\n"Why?"\n— Because…\n\'Tis so—"well"—isn\'t it?',
    "dialogue": "[Target] Owls hunt.\nMary: Do they?\nJohn: They do\nA: Yes.",
    "abbreviations": "Dr. O'Neil, e.g., left the U.S. at 5 p.m.\nAT&T wrote to the author(s) at a@b.org.",
    "bars": "The old man|saw the dog|there.\nA young boy|fed the cat|here.\nSome owls|hunt mice|now.",
    "markers": "^The old man ^saw it.^\nThe man / saw it / there /\nThe_old_man saw_it\nThe *old* man#saw it",
    "brackets": "The {old man} saw the {dog}.\nThe <b>cat</b> sat on the {mat}.",
    "cloze": "The owl hunted the ___\nShe drank a cup of ...",
    "verse": "Shall I compare thee to a summer's day?\nThou art more lovely and more temperate:\nAnd often dimm'd;",
    "French": "« Où vas-tu ? » demanda-t-il.\nIl a payé 3,50 € : c'est cher !",
    "Spanish": "¿Dónde está?\n¡Qué búho!",
    "Chinese": "猫头鹰 在 夜里 捕食 。\n他说：“2008年，我买了3台iPhone。”\n下雨了,我们 回家。",
    "Japanese": "フクロウは、夜に狩りをする。\n「雨だ」と彼は言った",
    "Korean": "부엉이는 밤에 사냥한다.\n3마리가 왔다.",
    "Hindi": "उल्लू रात में शिकार करते हैं।\nक्या बारिश हुई?",
    "Hebrew": 'יַנְשׁוּפִים צדים בלילה.\nצה"ל הגיע ב-1948\u200f.',
    "Arabic": "البوم يصطاد ليلاً، أليس كذلك؟\nسقط المطر",
    "Thai": "นกฮูกล่าเหยื่อ ตอนกลางคืน\nฝนตก",
}
OTHER = {
    "E-Prime": "*** Header Start ***\nVersionPersist: 1\nLevelName: Session\nExperiment: reading\n*** Header End ***\n"
    "\t*** LogFrame Start ***\n\tProcedure: TrialProc\n\tSentence: Owls hunt at night.\n\tStim.RT: 312",
    "PsychoPy": "8.1021 \tEXP \tCreated window\n9.5512 \tDATA \tKeypress: space\n9.9 \tEXP \ttext: autoDraw = True",
    "Linger's data": "12 gp 3 amb 0 The 1 345\n12 gp 3 amb 1 horse 1 402\n12 gp 3 amb ? Y 1 2210",
    "Linger's items": "# gp 1 amb\nThe horse raced past fell.\n? Did it fall? Y\n\n# gp 1 un\nThe horse that ran fell.",
    "DMDX's data": "Subjects incorporated to date: 001\nData file started on machine LAB\n*****\n"
    "Subject 1, 01/02/2020 10:00:00 on LAB, refresh 16.67ms\n  Item  RT\n  1  523.45\n  2  -610.20",
    "DMDX's items": '<ep> <azk> <fd 30> <t 2500> </ep>\n0 "Press the bar";\n+101 * "owl" /;\n-205 * "blick" /;',
    "a log": "10:00:01 The session was started.\n10:00:05 The first trial began.\n10:00:09 A key was pressed.",
    "tabs": "high\tOwls hunt.\nlow\tRain fell.",
    "one row with tabs": "high\tOwls hunt.",
    "commas": "cond,stimulus\nhigh,Owls hunt at night.\nlow,Rain fell all day.",
    "commas, and some in the texts": 'high,"Owls hunt, they say."\nlow,Rain fell.\nhigh,"Dogs bark, too."',
    "commas without a header": "high,Owls hunt at night.\nlow,Rain fell all day.\nhigh,Dogs bark at cats.",
    "commas after the texts": "Owls hunt at night.,high\nRain fell all day.,low",
    "commas between phrases": "low count,Grey owls hunt mice at night.\nhigh count,The rain fell all day long.",
    "padded commas": "cond, stimulus\nhigh, Owls hunt at night.\nlow, Rain fell all day.",
    "semicolons": "cond;stimulus\nhigh;Owls hunt, they say\nlow;Rain fell all day",
    "bars": "nr|stimulus\n7|Owls hunt.\n2|Rain fell.",
    "spaces": "subj cond gaze\nann high 210\nbob low 230",
    "R's table": '"cond" "stimulus"\n"1" "high" "Owls hunt at night."\n"2" "low" "Rain fell."',
    "Markdown's table": "| cond | stimulus |\n|---|---|\n| high | Owls hunt. |\n| low | Rain fell. |",
    "Chinese cells": "条件,句子\n高,猫头鹰在夜里捕食。\n低,下雨了。",
    "words with counts": "owl 120\nrain 95",
    "numbered texts": "1. Owls hunt.\n2. Rain fell.",
    "labelled texts": "1a Owls hunt.\n1b Owls sleep.\n2a Rain fell.",
    "numbered texts with questions": "1. Owls hunt.\nDo they?\n2. Rain fell.\nDid it?",
    "numbered texts with titles": "Test items\n1. Owls hunt.\n2. Rain fell.\nFillers\n3. 40 men came.",
    "numbered texts with versions": "1. a. Owls hunt.\n   b. Owls sleep.\n2. a. Rain fell.\n   b. Snow fell.",
    "numbered texts in lower case": "1 the owl hunts.\n2 the rain fell.",
    "a tab in a few lines": "Owls hunt.\tDo they?\n" + "Rain fell.\n" * 9,
    "a log with levels": "INFO Starting experiment\nWARNING Dropped frame",
    "a log with times": "Mon 10:00:01 The session was started.\nMon 10:00:05 The first trial began.",
    "Python's imports": "import os\nimport sys\nfrom pathlib import Path\nprint(x)",
    "numbers between texts": "1\nOwls hunt.\n2\nRain fell.",
    "a header": "sentence\nOwls hunt.\nRain fell.",
    "numbers": "1 2 210\n1 3 180",
    "one number": "210",
    "Python": "import os\n\ndef main():\n    print(os.name)",
    "R": "library(lme4)\nd <- read.csv('a.csv')\nsummary(d)",
    "Ibex's script": 'var items = [\n  ["a", "DashedSentence", {s: "Grey owls hunt at night."}],\n'
    '  ["b", "DashedSentence", {s: "The rain fell all day."}]\n];',
    "settings": "[study]\nreaders = 40\nitems = 24",
    "YAML": "- sentence: Owls hunt at night.\n  condition: high",
    "JSON": '[\n  "Owls hunt.",\n  "Rain fell."\n]',
    "JSON lines": '{"text": "Owls hunt."}\n{"text": "Rain fell."}',
    "XML": "<items>\n<item>Owls hunt.</item>\n</items>",
    "HTML": "<p>Grey owls hunt small mice in the woods at night.</p>",
    "LaTeX": "% my stimuli\n\\documentclass{article}\n\\begin{document}\nOwls hunt.\n\\end{document}",
    "subtitles": "1\n00:00:01,000 --> 00:00:03,000\nOwls hunt.\nRain fell.",
    "areas": "RECTANGLE 1 100 300 160 340 Owls\nRECTANGLE 2 160 300 230 340 hunt.",
    "files": "C:\\study\\s01.edf\nC:\\study\\s02.edf",
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prose")

    def read(content, name="texts.txt", **options):
        (folder / name).write_text(content, encoding="utf-8")
        return read_corpus(folder / name, **options)

    return read


def words_of(corpus):
    return corpus.words.groupby("text_id", sort=False)["word"].agg(list).tolist()


def split(content):
    return [line.split() for line in content.split("\n") if line.strip()]


@pytest.mark.parametrize("content", PROSE.values(), ids=PROSE)
def test_stimuli_are_prose(read, content):
    assert words_of(read(content)) == split(content)


@pytest.mark.parametrize("content", OTHER.values(), ids=OTHER)
def test_anything_else_is_scored_only_on_request(read, content):
    with pytest.raises(InputError, match='format="text"'):
        read(content)
    assert words_of(read(content, format="text")) == split(content)


def test_a_marker_that_was_named_is_not_held_against_a_text(read):
    assert words_of(read("<Grey owls> hunt <mice.>", region_marker="<>")) == [["Grey", "owls", "hunt", "mice."]]


def test_a_refusal_names_the_line(read):
    with pytest.raises(InputError, match=r"50% of its lines .* such as line 3\."):
        read("Owls hunt.\n\nx <- c(1, 2)")


@pytest.mark.parametrize("name", ["results", "results.txt", "results.csv"])
@pytest.mark.parametrize("format", [None, "text", "table", "measures"])
@pytest.mark.parametrize(
    "content",
    [IBEX_ROWS, IBEX_ROWS.replace(",", "\t"), f"Results\n{IBEX_ROWS}1,{HASH},Form\n"],
    ids=["commas", "tabs", "ragged"],
)
def test_the_hash_of_an_ip_address_is_neither_scored_nor_quoted(read, capsys, content, name, format):
    with pytest.raises(InputError) as refusal:
        read(content, name, format=format)
    assert HASH[:8] not in str(refusal.value) + capsys.readouterr().err


def test_a_ragged_row_is_quoted_without_its_hash(tmp_path):
    (tmp_path / "a.csv").write_text(f"time,hash,rt\n1,a,2\n1,a,3\n1600000000,{HASH}\n")
    with pytest.raises(InputError, match=r"line 4 \('1600000000,\.\.\.'\)"):
        read_table(tmp_path / "a.csv")


CORPORA = [
    *("provo", "geco", "copco", "hindi", "meco-l2", "meco-ru", "drift-italian", "devs2"),
    *("bsc-central", "reading-brain", "two-line-sentences"),
]
ALPHABETS = ["abcdeé", "жукъя", "αβγά", "אבגד", "بتثج", "कखगिे", "猫头鹰雨", "นกฮูา", "부엉이"]


@st.composite
def sentences(draw):
    word = st.text(draw(st.sampled_from(ALPHABETS)), min_size=1, max_size=6)
    dress = st.sampled_from(["{}", "{}", "{},", '"{}"', "({})", "{};", "“{}”", "{}|", "{} 12", "{} —"])
    middle = [draw(dress).format(bare) for bare in draw(st.lists(word, max_size=6))]
    last = draw(word) + draw(st.sampled_from([".", "?", "。", '."']))
    return " ".join([draw(word).capitalize(), *middle, last])


TEXTS = st.lists(sentences(), min_size=3, max_size=6)


@settings(max_examples=20)
@given(TEXTS)
def test_sentences_in_any_script_are_read_as_they_stand(read, texts):
    assert words_of(read("\n".join(texts))) == [text.split() for text in texts]


@given(TEXTS, st.sampled_from([",", ";", "\t", "json", "xml", "numbered"]), st.booleans())
def test_the_same_sentences_in_any_wrapping_are_refused(read, texts, wrapping, header):
    if wrapping == "json":
        content = json.dumps(texts, ensure_ascii=False, indent=2 if header else None)
    elif wrapping == "xml":
        content = "\n".join(f"<s>{text}</s>" for text in texts)
    elif wrapping == "numbered":
        content = "\n".join(f"{number}. {text}" for number, text in enumerate(texts, 1))
    else:
        rows = [(7 * number, text) for number, text in enumerate(texts)]
        file = io.StringIO()
        csv.writer(file, delimiter=wrapping).writerows([("nr", "stimulus"), *rows] if header else rows)
        content = file.getvalue()
    with pytest.raises(InputError, match='format="text"'):
        read(content)


@pytest.mark.parametrize("name", CORPORA)
def test_the_texts_of_real_corpora_are_prose(read, corpora, name):
    texts = [" ".join(text.words) for text in read_corpus(corpora / name / "words.csv").texts().values()]
    assert words_of(read("\n".join(texts))) == [text.split() for text in texts]
