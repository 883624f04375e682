"""The option `compute`: what an expression gives, what is refused, and each command that takes it."""

import json
import os
import subprocess

import numpy as np
import pandas as pd
import pytest

from eyetools import InputError, compare, describe, lmer, power
from eyetools.messages import collect_notes
from eyetools.missing import Missing
from eyetools.mixed.compute import compute_texts, read_computations, with_computed
from eyetools.report.document import plain
from eyetools.report.labels import Labels
from eyetools.report.methods.data import computed_sentences

pytestmark = pytest.mark.needs_r

TABLE = pd.DataFrame(
    {
        "time": [200, 310, 300, 280],
        "sacc": [0, 10, 30, 0],
        "cond": [1, 2, 3, None],
        # The order of the categories is not that of their labels, so their codes would give other answers.
        "code": pd.Categorical(["M_MM", "MM_M", "M_M", None], ["MM_M", "M_M", "M_MM"]),
        "step": pd.Categorical(["3", "1", "2", "1"], ["2", "3", "1"]),
        "item": ["001", "009", "010", "100"],
        "GD": [0, 200, 300, 400],
        "my flag": [True, False, True, False],
    },
    index=list("wxyz"),
)


def computed(expression, table=TABLE, missing=None):
    (computation,) = read_computations({"new": expression})
    values, _ = computation.values_and_codes(table, Missing(missing), "The table")
    assert values.index.equals(table.index)
    return [None if pd.isna(value) else value for value in values]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("TIME - sacc", [200, 300, 270, 280]),
        ("ifelse(cond > 2, 'big', 'small')", ["small", "small", "big", None]),
        ("c('a', 'b', 'c')[step]", ["c", "a", "b", "a"]),
        ("c('a', 'b', 'c')[cond]", ["a", "b", "c", None]),
        ("c(M_M = 1, M_MM = 2, MM_M = 3)[code]", [2, 3, 1, None]),
        ("c('30' = 'long', '0' = 'none', '10' = 'short')[sacc]", ["none", "short", "long", "none"]),
        ("ifelse(`my flag`, code, 'none')", ["M_MM", "none", "M_M", "none"]),
        ("ifelse(`my flag`, step, 0)", [3, 0, 2, 0]),
        ("as.numeric(step)", [3, 1, 2, 1]),
        ("item <= 9", [True, True, False, False]),
        ("item %in% c(1, 100)", [True, False, False, True]),
        ("item == '010'", [False, False, True, False]),
        ("cond %in% 1:2", [True, True, False, None]),
        ("cond == '2'", [False, True, False, None]),
        ("sub('_.*', '', code)", ["M", "MM", "M", None]),
        ("sub('(.*)_(.*)', '\\\\2 \\\\1', code)", ["MM M", "M MM", "M M", None]),
        ("grepl('MM$', code)", [True, False, False, None]),
        ("startsWith(code, 'M_') & !endsWith(code, '_M')", [True, False, False, None]),
        ("tolower(substr(code, 1, nchar(code) - 1))", ["m_m", "mm_", "m_", None]),
        ("substr('abc', cond, cond)", ["a", "b", "c", None]),
        ("paste(item, cond * 1e5, sep = '=')", ["001=100000", "009=200000", "010=300000", None]),
        ("cond - mean(cond)", [-1, 0, 1, None]),
        ("scale(cond)", [-1, 0, 1, None]),
        ("cut(time, c(0, 290, Inf), labels = c('fast', 'slow'))", ["fast", "slow", "slow", "fast"]),
        ("ifelse(sacc > 0, log10(sacc * 10), NA) > 2.2", [None, False, True, None]),
        ("'a, b'", ["a, b"] * 4),
        # The 0 of a gaze duration is a skip, unless the expression asks about it.
        ("time - GD", [None, 110, 0, -120]),
        ("GD > 250", [None, False, True, True]),
        ("GD == 0", [True, False, False, False]),
    ],
)
def test_an_expression_means_what_it_says(expression, expected):
    assert computed(expression) == expected


def test_an_index_that_picks_nothing_gives_a_missing_value_in_its_own_row():
    with collect_notes(quiet=True) as notes:
        values = computed("c('a', 'b', 'c')[cond]", pd.DataFrame({"cond": [3, 0, 1, -1, 4, 1.5, 2]}))
    assert values == ["c", None, "a", None, None, None, "b"]
    assert "new has no value in 4 rows (the first is row 2, where cond is 0)" in notes[0]


def test_looking_up_agrees_with_a_dict():
    rng = np.random.default_rng(1)
    for _ in range(15):
        keys = rng.permutation(["a", "b c", "B", "é", "1", "x.1"])[: rng.integers(2, 7)].tolist()
        meanings = dict(zip(keys, rng.integers(-9, 9, len(keys)).tolist(), strict=True))
        cells = [*keys, *rng.choice(keys, 10)]
        table = pd.DataFrame({"k": pd.Categorical(cells, rng.permutation(keys))})
        pairs = ", ".join(f"'{key}' = {meanings[key]}" for key in rng.permutation(keys))
        assert computed(f"c({pairs})[k]", table) == [meanings[cell] for cell in cells]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("tiem - sacc", "no column tiem.*Did you mean time"),
        ("log", "no column log"),
        ("code == 'M_N'", "No row has code equal to 'M_N'. Did you mean M_M"),
        ("c(M_N = 1, M_MM = 2, MM_M = 3)[code]", "'M_N'. Did you mean M_M"),
        ("c(1, 2, 3)[code]", "code holds labels"),
        ("c(a = 1, a = 2)[code]", "a name of its own"),
        ("c('a', 'b', 'c')[cond - 1]", "counts from 0"),
        ("c('a', 'b')[cond > 1]", "use ifelse"),
        ("time[cond]", "time has a value for each row"),
        ("time * c(1, -1)", "several values"),
        ("cond == c(1, 2)", "use %in%"),
        ("1:4", "gives 4 values"),
        ("max(time, sacc)", "pmax"),
        ("min(time, 250)", "pmin"),
        ("ifelse(mean(time) > 0, time, sacc)", "the same for all rows"),
        ("ifelse(cond, 1, 0)", "must be true or false"),
        ("ifelse(cond = 1, 1, 0)", "write ==, not ="),
        ("ifelse(cond == 1, 1)", "needs a test"),
        ("cond == NA", "Use is.na"),
        ("code + 1", "code is 'M_MM' in row 1"),
        ("as.numeric(code)", "no value in any"),
        ("time / sacc", r"not a finite number in 2 rows \(the first is row 1, where time is 200, sacc is 0"),
        ("sqrt(sacc - 5)", "not a finite number"),
        ("time, other=sacc", "one expression for each name"),
        ("c(1, , 2)[cond]", "lacks an argument"),
        ("cond %in% 1:1e10", "asks for too much"),
        ("cut(time, 1e9)", "asks for too much"),
        ("grepl('((a{200}){200}){200}', code)", "asks for too much"),
        ("paste(code, collapse = '')", "no argument called collapse"),
        ("sub('(.*)', '" + "\\\\1" * 60 + "', sub('(.*)', '" + "\\\\1" * 60 + "', code))", "asks for too much"),
    ],
)
def test_a_faulty_expression_is_refused_with_its_fault(expression, message):
    with pytest.raises(InputError, match=message):
        computed(expression)


@pytest.mark.parametrize(
    "expression",
    [
        "get('time')",
        "eval(time)",
        "base::log(time)",
        "splines::ns(time)",
        "time$x",
        "do.call('log', time)",
        "(x <- 1)",
        "(function() 1)()",
        "(log)(time)",
        "c(log)[[1]](time)",
        "ifelse(time > 0, file.create('ran'), 0)",
        "c(1, 2)[{ time }]",
        "time |> sapply(log)",
    ],
)
def test_only_the_listed_functions_are_allowed_even_without_a_table(expression):
    with pytest.raises(InputError, match="not allowed, so nothing was run"):
        read_computations(f"x={expression}")


def test_every_form_of_the_option_gives_the_same_texts():
    expected = ["late=item >= 8", "my col=paste(a, b, sep='=')"]
    assert compute_texts([" late = item >= 8 ", "my col=paste(a, b, sep='=')"]) == expected
    assert compute_texts({"late": "item >= 8", "my col": "paste(a, b, sep='=')"}) == expected
    for faulty in ("cond == 1", "cond >= 1", "x=", "=1", "paste(a, sep='')", 3):
        with pytest.raises(InputError, match="takes a name, = and an expression"):
            compute_texts(faulty)
    first, second = read_computations(["a=cut(X, c(0, 1)) == paste(y)", "b=x - median(x)"])
    assert (first.inputs, first.text_inputs, first.is_pooled, second.is_pooled) == (["X", "y"], ["y"], False, True)


def test_codes_are_missing_in_the_inputs_but_a_bare_zero_is_not():
    table = pd.DataFrame({"rt": [300, -999, 250, 0, 400], "sacc": [0, 5, -1, 0, 20], "back": [1, 2, 0, -1, 1]})
    assert computed("rt - sacc", table, [-999, -1, 0]) == [300, None, None, 0, 380]
    assert computed("back == 1", table, ["back=0", -1]) == [True, False, None, None, True]
    assert computed("x * 2", pd.DataFrame({"x": [-1, 1, 0]}), -1) == [-2, 2, 0]
    assert computed("ifelse(rt < 0, NA, rt)", table)[:2] == [300, None]
    with pytest.raises(InputError, match="rt is -999 in 1 row, the first being row 2"):
        computed("rt + 1", table)
    with collect_notes(quiet=True) as notes:
        computed("rt + 1", table, [-999, 0])
    assert notes == ['new was computed from a rt of 0 in 1 row. If those are skips, say missing="rt=0".']


def test_a_code_is_spent_once_its_column_is_recoded(two_by_two):
    table = two_by_two.assign(back=(2 - two_by_two["reg"]).mask(two_by_two.index % 10 == 0, 0))
    expected = two_by_two["reg"].mask(table["back"] == 0)
    steps = ["back=2 - back", "twice=2 * back"]
    result = with_computed(table, read_computations(steps), Missing("back=0"))
    assert result.table["twice"].equals(2 * expected.rename("twice"))
    options = {"compute": steps, "missing": "back=0"}
    assert describe(table, measures="back", pooled=True, **options)["mean"][0] == pytest.approx(expected.mean())
    fit = lmer("back ~ 1", table, **options)
    assert fit.fixed["estimate"][0] == pytest.approx(expected.mean())
    assert "back as 2 - back (in place of its earlier values)" in fit.methods()
    assert "We took 0 in back (58 values) as missing" in fit.methods()


def test_the_methods_sentence():
    texts = ["gaze=gdur - gsacc", "`a=b`=x == 1", "rt=rt / 1000", "g=sub('g', '', log(gg))"]
    assert list(map(plain, computed_sentences(texts, Labels()))) == [
        "We computed gaze duration as gdur - gsacc, a=b as x == 1, rt as rt / 1000 (in place of its earlier values), "
        "and g as sub('g', '', log(gg))."
    ]


@pytest.fixture
def coded(two_by_two, tmp_path):
    """The experiment as a lab's file has it: one code for both factors, and times that include saccades."""
    saccades = np.arange(len(two_by_two)) % 3 * 10
    table = pd.DataFrame(
        {
            "subj": two_by_two["subj"],
            "item": two_by_two["item"].map("{:03}".format),
            "the code": two_by_two["a"] + "_" + two_by_two["b"],
            "Total ms": (two_by_two["gaze"] + saccades).mask(two_by_two.index == 5, -999),
            "sacc": saccades,
            "b": "unrelated",
        }
    )
    table.to_csv(tmp_path / "coded.csv", index=False)
    return tmp_path / "coded.csv"


STEPS = ["gaze=`total ms` - sacc", "a=sub('_.*', '', `the code`)", "b=c(x='x', y='y')[substr(`the code`, 4, 4)]"]
FORMULA = "log(gaze) ~ a * b + (1 | subj) + (1 | item)"


def test_lmer_and_its_script_fit_the_computed_columns(cli, coded, two_by_two, tmp_path):
    expected = lmer(FORMULA, two_by_two.drop(5).query("item >= 10 and gaze < 600"))
    flags = [part for step in [*STEPS, "late=substr(item, 1, 2) != '00'"] for part in ("--compute", step)]
    flags += [
        "--where",
        "late & gaze < 600",
        "--missing",
        "-999",
        "-o",
        tmp_path / "fit.R",
        "-o",
        tmp_path / "fit.html",
    ]
    done = cli("lmer", coded, "--formula", FORMULA, "--json", *flags)
    assert done.exit_code == 0, done.stderr
    result = json.loads(done.stdout)
    assert [row["estimate"] for row in result["fixed"]] == pytest.approx(list(expected.fixed["estimate"]))
    assert result["codes"] == [{"column": "Total ms", "value": -999, "n": 1}]
    assert [column["replaces"] for column in result["computed"]] == [False, False, True, False]
    report = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "We computed gaze duration as" in report
    assert report.count("in place of its earlier values") == 1

    assert set(pd.read_csv(tmp_path / "fit.data.csv")) == {"subj", "item", "the code", "Total ms", "sacc"}
    with (tmp_path / "fit.R").open("a") as script:
        script.write("cat(format(fixef(model), digits = 17), file = 'numbers')\n")
    subprocess.run(["Rscript", "fit.R"], cwd=tmp_path, check=True, capture_output=True)
    assert np.loadtxt(tmp_path / "numbers").tolist() == pytest.approx(list(expected.fixed["estimate"]), abs=1e-6)


def test_compare_describe_and_power_take_computed_columns(coded, two_by_two, tmp_path):
    given = two_by_two.drop(5)
    options = {"compute": STEPS, "missing": -999}
    smaller = FORMULA.replace("*", "+")
    assert compare(FORMULA, smaller, coded, **options)["chisq"][0] == pytest.approx(
        compare(FORMULA, smaller, given)["chisq"][0]
    )

    means = describe(coded, by="a,b", where="gaze < 600", output=tmp_path / "means.html", **options)
    by_reader = given.query("gaze < 600").groupby(["a", "b", "subj"])["gaze"].mean()
    assert means.set_index(["a", "b"])["mean"].to_dict() == pytest.approx(
        by_reader.groupby(["a", "b"]).mean().to_dict()
    )
    page = (tmp_path / "means.html").read_text(encoding="utf-8")
    assert "We computed gaze duration as" in page
    assert "-999 in Total ms (1 value)" in page

    sizes = {"readers": 8, "items": 8, "simulations": 2, "cores": 1}
    result = power(FORMULA, coded, **options, **sizes)
    assert list(result.parameters["value"]) == pytest.approx(list(power(FORMULA, given, **sizes).parameters["value"]))
    assert "gaze=`total ms` - sacc" in str(result)


def test_a_code_from_a_file_keeps_its_zeros_though_a_condition_takes_it_as_a_number(coded):
    options = {"compute": "tens=substr(item, 1, 2)", "where": "item <= 19"}
    assert list(describe(coded, by="tens", measures="sacc", **options)["tens"]) == ["00", "01"]
    assert lmer("sacc ~ tens", coded, factor="tens", **options).to_dict()["coding"][0]["levels"] == ["00", "01"]


def test_the_script_holds_labels_in_any_locale(two_by_two, tmp_path):
    table = two_by_two.assign(a=two_by_two["a"].map({"hi": "élevé", "lo": "bas"}))
    fit = lmer(
        "gaze ~ größe",
        table,
        compute="größe=c(élevé = 'groß', bas = 'klein')[a]",
        hypothesis="é=größe.groß - größe.klein",
    )
    means = two_by_two.groupby("a")["gaze"].mean()
    assert fit.fixed.set_index("term")["estimate"]["é"] == pytest.approx(means["hi"] - means["lo"])
    fit.save(tmp_path / "fit.R")
    subprocess.run(
        ["Rscript", "fit.R"], cwd=tmp_path, env=os.environ | {"LC_ALL": "C"}, check=True, capture_output=True
    )


def test_a_pooled_column_is_computed_before_any_row_is_left_out(two_by_two):
    fit = lmer("centred ~ 1", two_by_two, compute="centred=gaze - mean(gaze)", where="a == 'hi'")
    expected = two_by_two.query("a == 'hi'")["gaze"].mean() - two_by_two["gaze"].mean()
    assert fit.fixed["estimate"][0] == pytest.approx(expected)


def test_a_published_study_from_the_labs_own_file(corpora):
    steps = {
        "time": "tgdur - tgsacc",
        "su": "ifelse(startsWith(cond, 'M_'), 1, -1)",
        "ob": "ifelse(endsWith(cond, '_M'), 1, -1)",
    }
    table = pd.read_csv(corpora / "papers/accessibility/allACTFiles.txt", sep=" ")
    formula = "log(time) ~ su * ob + (su * ob | item) + (su * ob | subjectnr)"
    fit = lmer(formula, table, compute=steps, where="code == 6 & item <= 39 & item != 7", missing=0)
    # The authors' posterior means for the right-bounded time of region 6.
    assert fit.n_obs == 1664
    assert list(fit.fixed["estimate"][1:]) == pytest.approx([-0.028, -0.002, 0.000], abs=0.002)
