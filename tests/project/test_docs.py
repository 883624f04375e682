"""The examples of the README and the manual run, with the real models, and print what the pages say.

A `text` block is the output of the block before it, with `...` for lines left out. A block that cannot run here has
`<!-- not run: WHY -->` on the line above; the eyetools commands in it must still parse.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from eyetools.cli import main

import eyetools
from eyetools.io import write_table

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .*? -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")


class Block(NamedTuple):
    not_run: str
    language: str
    code: str


def blocks_of(page):
    return [Block(*parts) for parts in BLOCK.findall(page.read_text(encoding="utf-8"))]


def commands(code):
    """The words of each command in some shell code, without ./run."""
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words and words[0] == "./run":
            yield words[1:]
        elif words:
            yield words


def parse(words):
    """Raise if click would refuse these arguments."""
    command, context = main, None
    while hasattr(command, "commands") and words:
        context = command.make_context(command.name, list(words), parent=context)
        command, words = command.commands[words[0]], words[1:]
    command.make_context(command.name, list(words), parent=context)


def same_number(shown, printed):
    """Whether two whole numbers are equal, or two others within 2% or the last digit shown."""
    if "." not in shown:
        return shown == printed
    last_digit = 10.0 ** -len(shown.partition(".")[2])
    expected = pytest.approx(float(printed.replace(",", "")), rel=0.02, abs=1.1 * last_digit)
    return float(shown.replace(",", "")) == expected


def alike(shown, printed):
    """Whether two lines have the same words and about the same numbers."""
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    return all(map(same_number, NUMBER.findall(shown), NUMBER.findall(printed)))


def check_output(shown, printed):
    remaining = iter(printed.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "..."):
            assert any(alike(line, other) for other in remaining), f"{line!r} is not in:\n{printed}"


def test_a_changed_number_or_word_is_noticed():
    assert alike("freqlow  0.1495  1,024", "freqlow 0.1496 1,024")
    for changed in ("freqlow -0.1495 470", "freqlow 0.1495 471", "x 0.1495 470"):
        assert not alike("freqlow 0.1495 470", changed)


@pytest.fixture(scope="module")
def materials(tmp_path_factory):
    """Small made-up files under the names that the pages use."""
    folder, random = tmp_path_factory.mktemp("materials"), np.random.default_rng(0)
    export = Path(eyetools.example_export(tmp_path_factory.mktemp("export")))
    for name in ("fixation-report", "ia-report"):
        report = pd.read_csv(export / f"{name}.tsv", sep="\t")
        few = report.query("item <= 6 and freq == 'high' and plaus == 'plausible'")
        few.to_csv(folder / f"{name}.xls", sep="\t", index=False)
    corpus = eyetools.read_corpus(folder / "fixation-report.xls", words=folder / "ia-report.xls")
    readers = pd.DataFrame({"reader_id": corpus.fixations["reader_id"].unique()})
    readers = readers.assign(l1=np.resize(["en", "de", "de"], len(readers)), lextale=random.normal(75, 9, len(readers)))
    replace(corpus, readers=readers, files=()).save(folder / "my-study")
    shutil.copytree(folder / "my-study", folder / "practice-trials")
    write_table(eyetools.features(corpus, add="length,surprisal"), folder / "table.csv")
    write_table(eyetools.features(corpus, "reader-word", "length,surprisal"), folder / "words.csv")
    write_table(corpus.words, folder / "items.csv")
    paced = eyetools.features(corpus, "reader-word", "none")[["reader_id", "text_id", "word_index", "word", "gaze"]]
    write_table(paced.set_axis(["subject", "item", "position", "word", "rt"], axis=1), folder / "self-paced.csv")
    fixations = corpus.fixations[["reader_id", "text_id", "word_index", "duration"]]
    write_table(fixations.rename(columns={"reader_id": "subject", "duration": "dur"}), folder / "fixations.csv")
    sentences = [" ".join(text.words) for text in corpus.texts().values()]
    (folder / "sentences.txt").write_text("\n".join(sentences))

    task = eyetools.read_corpus([" ".join(sentence.split()[:5]) for sentence in sentences] * 5).words
    task = task.rename(columns={"text_id": "sentence_id", "word_index": "word_id"})
    write_table(task, folder / "test_data.csv")
    task[list(eyetools.cmcl.MEASURES)] = random.uniform(10, 90, (len(task), 5))
    for name in ("training_data.csv", "truth_data.csv", "provo/words.csv", "geco/words.csv"):
        (folder / name).parent.mkdir(exist_ok=True)
        write_table(task, folder / name)
    return folder


@pytest.fixture(scope="module")
def run_in_r(r_bin, r_library, tmp_path_factory):
    """Run some R code in the working folder, and give what it printed."""
    messages = tmp_path_factory.mktemp("r") / "messages.txt"
    command = [r_bin / "Rscript", Path(__file__).with_name("run_pages.R")]
    variables = os.environ | {"R_LIBS": str(r_library)}

    def run(code):
        Path("page.R").write_text(code, encoding="utf-8")
        print(Path.cwd(), file=r.stdin, flush=True)
        printed = ""
        for line in r.stdout:
            if line == "The page ran.\n":
                return printed
            if line == "The page failed.\n":
                break
            printed += line
        raise AssertionError(f"R failed:\n{messages.read_text(encoding='utf-8')[-3000:]}")

    with messages.open("wb") as stderr:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
        with subprocess.Popen(command, env=variables, encoding="utf-8", **pipes) as r:
            yield run


@pytest.mark.needs_r
def test_an_error_in_r_is_noticed_and_pages_share_nothing(run_in_r, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_in_r("library(splines); x <- 2; x").strip() == "[1] 2"
    with pytest.raises(AssertionError, match="'x' not found"):
        run_in_r("x")
    with pytest.raises(AssertionError, match='could not find function "bs"'):
        run_in_r("bs(1:5)")


def run_in_shell(block, cli):
    """What a block's eyetools commands print."""
    printed = ""
    for program, *words in commands(block.code):
        if program != "eyetools":
            assert block.not_run or program == "pytest", f"{program} cannot be run here"
        elif block.not_run:
            parse(words)
        else:
            result = cli(*words)
            assert result.exit_code == 0, f"eyetools {shlex.join(words)}\n{result.stderr}"
            printed += result.output
    return printed


@pytest.mark.needs_r
@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda page: page.stem)
def test_the_examples_of_a_page(page, materials, cli, request, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(materials, tmp_path / "work"))
    if page.name == "tutorial-corpus.md":
        shutil.rmtree("provo")
        Path("provo").symlink_to(request.getfixturevalue("corpora") / "provo-scanpaths")

    printed, python_variables, previous_language = "", {}, None
    # A page's R blocks run as one script, after its other blocks.
    r_code, r_output = "", ""
    for block in blocks_of(page):
        assert block.language in ("sh", "python", "r", "text")
        if block.language == "sh":
            printed = run_in_shell(block, cli)
        elif block.not_run:
            pass
        elif block.language == "python":
            capsys.readouterr()
            exec(block.code, python_variables)
            printed = capsys.readouterr().out
        elif block.language == "r":
            r_code += block.code
        elif previous_language == "r":
            r_output += block.code
        else:
            check_output(block.code, printed)
        previous_language = block.language
    if r_code:
        check_output(r_output, request.getfixturevalue("run_in_r")(r_code))


def every_command(group):
    yield group
    for command in getattr(group, "commands", {}).values():
        yield from every_command(command)


@pytest.mark.parametrize("command", list(every_command(main)), ids=lambda command: command.name)
def test_every_help_has_examples_that_parse(command):
    examples = list(commands(re.split(r"Examples?:\n", command.help)[1]))
    assert examples
    for program, *words in examples:
        assert program == "eyetools"
        parse(words)


def anchors(page):
    """The anchors of a page's headings. A repeated heading gets a number."""
    seen = Counter()
    for title in re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE):
        anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "index.md"
    pages = [page.relative_to(index.parent).as_posix() for page in index.parent.rglob("*.md") if page != index]
    assert [page for page in pages if f"({page})" not in index.read_text(encoding="utf-8")] == []
