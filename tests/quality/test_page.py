"""The page of `inspect` in a real browser. driver.js has the functions that the tests' actions use."""

import html
import json
import re
import shutil
import subprocess
from io import StringIO
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

import eyetools

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")
BOXES = ("line", "left", "right", "top", "bottom", "x", "y")


@pytest.fixture
def browse(tmp_path):
    """Open page.html of the test's folder, run some JavaScript, and give what that put into `seen`."""

    def run(actions, *flags):
        driver = (Path(__file__).parent / "driver.js").read_text("utf-8")
        script = f"{driver}\nrun(async () => {{ await visit('page.html'); {actions} }});"
        outer = tmp_path / "outer.html"
        outer.write_text(
            f"<meta charset=utf-8><iframe width=1200 height=800></iframe><script>{script}</script>", "utf-8"
        )
        options = ["--headless", "--no-sandbox", "--disable-background-networking", "--allow-file-access-from-files"]
        options += [*flags, f"--user-data-dir={tmp_path / 'profile'}", "--virtual-time-budget=20000", "--dump-dom"]
        shown = subprocess.run([BROWSER, *options, outer.as_uri()], capture_output=True, timeout=120).stdout
        seen = json.loads(html.unescape(shown.decode().split("RESULT")[1]))
        assert seen.pop("errors") == []
        return seen

    return run


def test_marks_outlast_a_reload_and_stay_with_their_study(three_readers, passage, browse, tmp_path):
    eyetools.inspect(three_readers, tmp_path / "page.html")
    eyetools.inspect(three_readers, tmp_path / "without-a.html", exclude="reader_id=a", drop_short=80)
    other = passage(["Rain fell."], {reader: [(1, 150, 100), (2, 250, 100)] for reader in "abc"})
    eyetools.inspect(other, tmp_path / "other.html")
    given = pd.DataFrame({"reader_id": ["c"], "text_id": ["t"]})
    eyetools.inspect(three_readers, tmp_path / "given.html", exclude_trials=given)
    seen = browse("""
        press("j", "x");
        await reload();
        seen.reloaded = texts("#list .marked");
        for (const name of ["other", "without-a", "given"]) {
          await visit(`${name}.html`);
          seen[name] = texts("#list .marked");
        }
        press("j", "j", "x");
        await reload();
        seen.unmarked = texts("#list .marked");
    """)
    b, c = ["reader b, text t"], ["reader c, text t"]
    assert seen == {"reloaded": b, "other": [], "without-a": b, "given": c, "unmarked": []}


def test_marks_outlast_a_reload_where_storage_is_blocked(three_readers, browse, tmp_path):
    eyetools.inspect(three_readers, tmp_path / "page.html")
    actions = """
        const leaving = new Event("beforeunload", { cancelable: true });
        press("j", "x");
        seen.warns = !frame.contentWindow.dispatchEvent(leaving);
        await reload();
        seen.reloaded = texts("#list .marked, #status");
    """
    seen = browse(actions, "--disable-local-storage")
    assert seen["warns"]
    assert seen["reloaded"] == [
        "This browser will not keep the marks once the tab is closed. Save them first.",
        "reader b, text t",
    ]


def test_the_saved_file_keeps_the_marks_of_an_excluded_reader_and_text_stays_text(passage, browse, tmp_path):
    markup, formula = "</script><img/src=x/onerror=alert(1)>", '=1+1, "<b>"'
    source = passage(
        [f"Owls {markup}"], {reader: [(1, 150, 100), (2, 250, 100)] for reader in ("a", formula, "c", "d")}
    )
    given = pd.DataFrame({"reader_id": ["a", "c"], "text_id": "t"})
    options = {"exclude": "reader_id=a", "exclude_trials": given, "regions": {"<img>": "2"}}
    eyetools.inspect(source, tmp_path / "page.html", **options)
    assert not re.search(r"https?:|<link|src=\"", (tmp_path / "page.html").read_text("utf-8"))
    seen = browse("""
        press("x", "s", ",");
        seen.texts = texts("#status, #name, .word, #detail");
        seen.elements = all("img, b b, td b").length;
    """)
    assert seen["texts"] == [
        "1 marked trial(s) were left out of this page, and are saved too.",
        f"1 of 3: reader {formula}, text t.",
        "Owls",
        markup,
        f"Fixation 2 · word 2, “{markup}” · 200 ms",
    ]
    assert seen["elements"] == 0
    left = eyetools.read_corpus(source, exclude_trials=pd.read_csv(StringIO(seen["saved"])))
    assert set(left.fixations["reader_id"]) == {"d"}


def test_each_move_is_shown_and_can_be_switched_off_and_the_key_has_the_drawings_colours(drifted, browse, tmp_path):
    fixations = drifted["fixations"].assign(duration=[200, 50, *[200] * 14])
    fixations.loc[16] = fixations.loc[15].to_dict() | {"fixation_index": 17, "word_index": None, "x": 9000}
    eyetools.inspect(drifted | {"fixations": fixations}, tmp_path / "page.html", assign_lines=True, drop_short=80)
    seen = browse("""
        const fills = (selector) => [...new Set(all(selector).map((shape) => style(shape).fill))].sort();
        const eighth = () => all(".fixation").find((shape) => shape.textContent.startsWith("Fixation 8 "));
        seen.moves = all(".move").map((arrow) => arrow.getAttribute("d").split("V")[0]);
        seen.colours = [fills(".fixation"), fills("#key circle, #key path"), fills("#timeline rect")];
        seen.texts = [one("#name").textContent, eighth().textContent];
        seen.far = { shape: box(all("#screen path.fixation")[0]), screen: box(one("#screen-box")) };
        seen.views = [];
        for (let view = 0; view < 3; view++) {
          seen.views.push([all(".move").length, fills(".fixation").length, Number(eighth().getAttribute("cy"))]);
          press("m");
        }
    """)
    assert seen["moves"] == ["M740 131", "M840 136"]
    assert seen["texts"][0] == "1 of 1: reader a, text t. 2 of 17 fixations were moved."
    assert "word 8, “reading” · 200 ms · moved from line 2 to line 1 · in the source: word 16" in seen["texts"][1]
    drawing, key, timeline = seen["colours"]
    assert drawing == key == timeline
    # Line 1 has its middle at 100, and a fixation on it is drawn 1.8 letters of 12.5 pixels higher.
    assert seen["views"] == [[2, 4, 77.5], [0, 3, 77.5], [0, 3, 136]]
    far, screen = seen["far"]["shape"], seen["far"]["screen"]
    assert screen["right"] - 100 < far["left"] < far["right"] < screen["right"]


def test_hebrew_chinese_and_hindi_can_be_read(passage, browse, tmp_path):
    hebrew = passage(['"הילדה קנתה iPhone, ספרים.'], {"a": [(1, 0, 0), (2, 0, 0)]}, without=BOXES)
    eyetools.inspect(hebrew, tmp_path / "page.html")
    chinese = passage(["猫头鹰 在 夜里 捕食 " * 150], {"a": [(1, 0, 0), (600, 0, 0)]}, without=BOXES)
    eyetools.inspect(chinese, tmp_path / "chinese.html")
    hindi = passage(["उल्लू रात में शिकार"], {"a": [(word, 0, 0) for word in (1, 1, 2, 1, 3, 3, 4)]}, without=BOXES)
    eyetools.inspect(hindi, tmp_path / "hindi.html")
    seen = browse("""
        const ends = (word) => [0, word.textContent.length - 1].map((at) => word.getExtentOfChar(at).x);
        seen.hebrew = all(".word").flatMap(ends);
        await visit("chinese.html");
        const first = one(".word");
        seen.pixels = first.getAttribute("font-size") * first.getScreenCTM().a;
        seen.tooWide = one("#screen-box").scrollWidth > one("#screen-box").clientWidth;
        press(",");
        seen.last = { shape: box(all(".fixation")[1]), screen: box(one("#screen-box")) };
        await visit("hindi.html");
        seen.hindi = all(".fixation").map(box);
    """)
    # Each word's first character is to the right of its last, and each word is to the right of the next.
    assert seen["hebrew"] == sorted(seen["hebrew"], reverse=True)
    assert (seen["pixels"] >= 12, seen["tooWide"]) == (True, False)
    assert seen["last"]["shape"]["bottom"] <= seen["last"]["screen"]["bottom"]
    assert len(seen["hindi"]) == 7
    for a, b in combinations(seen["hindi"], 2):
        assert max(abs(a["x"] - b["x"]), abs(a["y"] - b["y"])) >= 0.95 * a["width"]


def test_the_readers_table_sorting_and_the_keys_after_a_click(passage, browse, tmp_path):
    source = passage(["Owls hunt."], {f"r{number}": [(1, 150, 100), (2, 250, 100)] for number in range(60)})
    source["fixations"]["duration"] = pd.Series([120, 330, *range(190, 248)]).repeat(2).to_numpy()
    eyetools.inspect(source, tmp_path / "page.html")
    seen = browse("""
        const current = () => one("#name").textContent.match(/r\\d+/)[0];
        const places = () => [current(), ...all("html, #reader-box, #list").map(({ scrollTop }) => scrollTop)];
        seen.yellow = texts("td.unusual");
        one("#reader-box").scrollTop = 300;
        one("#list").scrollTop = 24 * 30;
        all("#list div")[30].click();
        all("th").find((heading) => heading.textContent === "Median ms").click();
        seen.sorted = [texts("td:first-child").slice(0, 3), places()];
        choose("#text", "t");
        seen.filtered = current();
        seen.keys = [];
        for (const selector of ["#which", "#reader", "#save", "#list"]) {
          one(selector).focus();
          press("ArrowRight");
          seen.keys.push(current());
        }
        for (const key of ["ArrowDown", "J", { key: "ח", code: "KeyJ" }]) {
          press(key);
          seen.keys.push(current());
        }
    """)
    assert seen["yellow"] == ["120", "330"]
    assert seen["sorted"] == [["r1", "r59", "r58"], ["r30", 0, 300, 720]]
    assert seen["filtered"] == "r30"
    assert seen["keys"] == [f"r{number}" for number in range(31, 38)]


def test_a_display_change_is_drawn_and_can_be_filtered(passage, browse, tmp_path):
    source = passage(["Our old piano fell."], {reader: [(2, 250, 100), (3, 350, 100)] for reader in "ab"})
    source["fixations"] = source["fixations"].assign(
        start=[0, 220, 0, 220],
        change_time=[210, 210, 100, 100],
        change_delay=[-4, -4, -115, -115],
        change_trigger=["saccade", "saccade", "early", "early"],
        change_blink=False,
        change_boundary=300,
    )
    eyetools.inspect(source, tmp_path / "page.html")
    seen = browse("""
        const page = document.querySelector("iframe").contentDocument;
        const marks = () => [...page.querySelectorAll("#screen .boundary, #screen .moment")];
        const xs = () => marks().map((mark) => mark.getAttribute("d").split(" ")[0]);
        seen.good = [...texts("#change"), ...xs()];
        page.getElementById("which").value = "bad-change";
        page.getElementById("which").onchange();
        seen.bad = [...texts("#list div"), ...texts("#change.bad"), ...xs()];
    """)
    assert seen["good"] == ["The display change was good (delay: -4 ms).", "M300", "M300"]
    early = "The display change was triggered by a fixation before the boundary (delay: -115 ms)."
    assert seen["bad"] == ["reader b, text t", early, "M300", "M250"]
