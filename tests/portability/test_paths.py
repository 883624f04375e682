"""Every path may begin with ~ and hold spaces, from the shell, Python and R."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eyetools
from eyetools import InputError

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(tmp_path, monkeypatch, study, tiny_lm):
    """`~/my data`, with an input of every kind. The working directory is elsewhere."""
    folder = tmp_path / "Zoë at home" / "my data"
    folder.mkdir(parents=True)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder.parent))
    study["words"]["item"] = study["words"]["text_id"]
    for name, table in study.items():
        table.to_csv(folder / f"{name} 1.csv", index=False)
    eyetools.read_corpus(study).save(folder / "a corpus")
    texts = {
        "texts 1.txt": "Grey owls hunt mice.\n",
        "items 1.csv": "item,rating\na,1\nb,2\n",
        "excluded 1.csv": "reader_id,text_id\n01,b\n",
        "counts 1.csv": "word,zipf\nowls,3.5\n",
        "vectors 1.txt": "grey 1 0\nowls 1 1\n",
        "options 1.toml": "add = 'length'\noutput = '~/my data/out 1.csv'\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    random = np.random.default_rng(0)
    task = pd.DataFrame({"sentence_id": np.repeat(range(15), 3), "word_id": [0, 1, 2] * 15})
    task["word"] = random.choice(["a", "owls", "quietly"], 45)
    task[["nFix", "FFD", "GPT", "TRT", "fixProp"]] = random.uniform(1, 50, (45, 5))
    task.to_csv(folder / "task 1.csv", index=False)
    shutil.copy(ROOT / "tests" / "cases" / "analysis" / "small-experiment.csv", folder / "measures 1.csv")
    shutil.copytree(tiny_lm, folder / "an lm")
    shutil.copytree(ROOT / "eyetools" / "data" / "eyelm", folder / "an eyelm")
    yield folder
    assert not list(Path().iterdir())


def arguments(command):
    """A command's arguments, in which {a b} stands for the path ~/my data/a b."""
    return shlex.split(command.replace("{", "'~/my data/").replace("}", "'"))


COMMANDS = [
    "features {texts 1.txt} --add frequency,vector_cosine --frequencies {counts 1.csv} --vectors {vectors 1.txt} "
    "-o {out 1.xlsx}",
    "features {texts 1.txt} --add surprisal --lm {an lm} -o {out 1.parquet}",
    "features {a corpus} --config {options 1.toml}",
    "convert {fixations 1.csv} --words {words 1.csv} --reader-table {readers 1.csv} --item-table {items 1.csv} "
    "--exclude-trials {excluded 1.csv} -o {out 1}",
    "inspect {a corpus} -o {out 1.html}",
    "describe {measures 1.csv} --by cond -o {out 1.csv}",
    "eyelm simulate {texts 1.txt} --eyelm {an eyelm} --language none --readers 1 -o {out 1}",
    "eyelm train {a corpus} --from {an eyelm} --lm {an lm} --max-steps 1 -o {out 1}",
    "cmcl train {task 1.csv} --recipe paper --add frequency --frequencies {counts 1.csv} -o {out 1}",
    "cmcl score {task 1.csv} {task 1.csv} -o {out 1.csv}",
    "cmcl select {task 1.csv} --add length -o {out 1.csv}",
    pytest.param(
        "lmer {measures 1.csv} --formula 'gaze ~ cond' --residual-plot {out 1.png} -o {out 1.R}",
        marks=pytest.mark.needs_r,
    ),
    pytest.param(
        "analyze experiment {measures 1.csv} --factors cond --measures gaze --cores 1 --plan -o {out 1}",
        marks=pytest.mark.needs_r,
    ),
]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_shell_takes_a_tilde_that_it_did_not_expand(cli, folder, command):
    done = cli(*arguments(command))
    assert done.exit_code == 0, done.stderr
    assert list(folder.glob("out 1*"))


@pytest.mark.parametrize(
    "command",
    [
        "features {texts 1.txt} --add frequency --frequencies {counts 1.csv} -o {counts 1.csv}",
        "cmcl score {task 1.csv} {task 1.csv} -o {task 1.csv}",
        "describe {measures 1.csv} --by cond -o {measures 1.csv}",
        "lmer {measures 1.csv} --formula 'gaze ~ cond' -o {measures 1.csv}",
        "compare {measures 1.csv} --formula 'gaze ~ cond' --against 'gaze ~ 1' -o {measures 1.csv}",
    ],
)
def test_an_input_named_with_a_tilde_is_not_overwritten(cli, folder, command):
    assert "also an input" in cli(*arguments(command)).stderr


def test_python_takes_a_tilde_in_a_string_or_a_path(folder):
    table = eyetools.features(Path("~/my data/texts 1.txt"), add="frequency", frequencies="~/my data/counts 1.csv")
    assert table.set_index("word")["frequency"]["owls"] == 3.5
    corpus = eyetools.read_corpus({"words": "~/my data/words 1.csv", "fixations": "~/my data/fixations 1.csv"})
    corpus.save("~/my data/out 1")
    eyetools.EyeLM.load("~/my data/an eyelm").save(Path("~/my data/out 2"))
    assert (folder / "out 1" / "words.csv").is_file() and (folder / "out 2" / "eyelm.json").is_file()
    with pytest.raises(InputError, match="also an input"):
        eyetools.describe("~/my data/measures 1.csv", "cond", output=folder / "measures 1.csv")


IN_R = """
library(eyetools)
invisible(et_features(list("Owls hunt."), add = "none"))
# As on Windows, Python's home is another folder than R's.
reticulate::py_run_string("import os; os.environ = dict(os.environ, HOME=os.getcwd(), USERPROFILE=os.getcwd())")

table <- et_features("~/my data/texts 1.txt", add = "frequency", frequencies = "~/my data/counts 1.csv")
et_save(table, "~/my data/out 1.csv")
corpus <- et_read_corpus(list(words = "~/my data/words 1.csv", fixations = "~/my data/fixations 1.csv"))
et_save(corpus, "~/my data/out 2")
et_save(et_eyelm("~/my data/an eyelm"), "~/my data/out 3")
means <- et_describe("~/my data/measures 1.csv", "cond", output = c("~/my data/out 4.csv", "~/my data/out 5.csv"))
et_save(suppressMessages(et_lmer(gaze ~ cond, "~/my data/measures 1.csv")), "~/my data/out 6.txt")
cat(table$frequency[2], et_features(list("~/ is home."), add = "none")$word)
"""


@pytest.mark.needs_r
def test_in_r_a_tilde_is_rs_home(folder, r_bin, r_library):
    (folder / "script 1.R").write_text(IN_R, encoding="utf-8")
    variables = os.environ | {"R_USER": str(folder.parent), "R_LIBS": str(r_library)}
    done = subprocess.run([r_bin / "Rscript", folder / "script 1.R"], env=variables, capture_output=True, text=True)
    assert done.stdout == "3.5 ~/ is home.", done.stderr
    assert {path.name[:5] for path in folder.glob("out *")} == {f"out {number}" for number in range(1, 7)}
