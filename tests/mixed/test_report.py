"""What `lmer` saves, and how it behaves as a process."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from eyetools import InputError, lmer
from eyetools.mixed import r_status
from eyetools.mixed.pool import Pool
from eyetools.mixed.requests import LOADER, SCRIPTS
from eyetools.mixed.session import start_r
from eyetools.report import render
from eyetools.style import figure_bytes

AWKWARD = ["<script>a&b</script>", r"$\x{1}$ 5%_#", 'Žofie "|" *', "=1+1"]


def eyetools_process(*arguments, **environment):
    command = [sys.executable, "-m", "eyetools", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, encoding="utf-8")


def rscript(code, folder):
    done = subprocess.run(["Rscript", "-e", code], cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def table():
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"reader_id": np.repeat(["01", "1", "NA", "b", "c", "d"], 20), "cond": AWKWARD * 30})
    table["délai (ms)"], table["surprisal"] = rng.gamma(9, size=(2, 120))
    table["gaze"] = 200 + np.repeat(rng.normal(0, 30, 6), 20) + 4 * table["surprisal"] + rng.normal(0, 15, 120)
    table.loc[::17, "gaze"] = np.nan
    return table


@pytest.mark.needs_r
def test_a_singular_fit_shows_on_screen_and_in_every_saved_form(cli, tmp_path):
    times = np.random.default_rng(0).normal(200, 20, 8)
    shared = pd.DataFrame({"reader_id": np.repeat(range(6), 8), "x": np.tile(range(8), 6), "gaze": np.tile(times, 6)})
    shared.to_csv(tmp_path / "table.csv", index=False)
    out = tmp_path / "out"
    forms = ["-o", out, "-o", tmp_path / "a.xlsx", "-o", tmp_path / "a.svg", "--residual-plot", tmp_path / "b.svg"]
    done = cli("lmer", tmp_path / "table.csv", "--formula", "gaze ~ x + (1|reader_id)", *forms)
    assert "The fit is singular" in done.stdout
    assert "singular" in done.stderr
    for path in [*(out / name for name in ("model.txt", "model.md", "model.tex", "model.R", "report.html"))]:
        assert "The fit is singular" in path.read_text(encoding="utf-8"), path
    for path in tmp_path.glob("*.svg"):
        assert "The fit is singular" in path.read_text(encoding="utf-8"), path
    assert json.loads((out / "model.json").read_text())["singular"] is True
    assert pd.read_csv(out / "model.csv")["singular"].all()
    assert pd.read_excel(tmp_path / "a.xlsx")["singular"].all()
    assert rscript("m <- readRDS('model.rds'); cat(lme4::isSingular(m), nobs(update(m, . ~ . - x)))", out) == "TRUE 48"


@pytest.mark.needs_r
def test_the_script_repeats_the_fit_without_eyetools(table, tmp_path):
    fit = lmer(
        "log(gaze) ~ cond * surprisal + scale(`délai (ms)`) + (1 | reader_id)",
        table,
        where="surprisal < 14",
        contrast={"cond": "sum"},
        reference={"cond": AWKWARD[2]},
        scale="surprisal",
        against="log(gaze) ~ cond + (1 | reader_id)",
    )
    fit.save(tmp_path / "my fit.R")
    moved = tmp_path / "else where"
    moved.mkdir()
    for name in ("my fit.R", "my fit.data.csv"):
        shutil.move(tmp_path / name, moved)
    with (moved / "my fit.R").open("a") as script:
        script.write("stopifnot(!'eyetools' %in% loadedNamespaces())\n")
        script.write("cat('', format(c(coef(summary(model))[, 1:2], chisq), digits = 17), file = 'numbers')\n")
    subprocess.run(["Rscript", "else where/my fit.R"], cwd=tmp_path, check=True, capture_output=True)
    expected = [*fit.fixed["estimate"], *fit.fixed["std_error"], fit.comparison["chisq"]]
    assert np.loadtxt(tmp_path / "numbers").tolist() == pytest.approx(expected, abs=1e-6)
    assert "eyetools found the optimum with the exact gradient" in (moved / "my fit.R").read_text()


@pytest.mark.parametrize(
    "terms", ["(1 | subj)", "(a * b | subj)", "I(2000 + len) + (1 | subj)", "I(1e5 * len) + (1 | subj)"]
)
def test_the_script_repeats_a_logistic_fit(two_by_two, tmp_path, terms):
    fit = lmer(f"I(gaze > 230) ~ a * b + {terms} + (1 | item)", two_by_two, family="binomial")
    assert fit.singular == ("a * b" in terms)
    fit.save(tmp_path / "fit.R")
    with (tmp_path / "fit.R").open("a") as script:
        script.write("cat(format(c(coef(summary(model))[, 1:2], logLik(model)), digits = 17), file = 'numbers')\n")
    subprocess.run(["Rscript", "fit.R"], cwd=tmp_path, check=True, capture_output=True)
    expected = [*fit.fixed["estimate"], *fit.fixed["std_error"], fit.log_lik]
    assert np.loadtxt(tmp_path / "numbers").tolist() == pytest.approx(expected, rel=2e-3)


def test_the_methods_say_who_searched(two_by_two, tmp_path):
    formula = "log(gaze) ~ a + (1 | subj) + (1 | item)"
    searched, by_lme4 = lmer(formula, two_by_two), lmer(formula, two_by_two, optimizer="bobyqa")
    assert "found by eyetools with the exact gradient of lme4’s criterion, and checked by lme4" in searched.methods()
    assert "with the optimizer bobyqa" in by_lme4.methods()
    by_lme4.save(tmp_path / "fit.R")
    assert "gradient" not in by_lme4.methods() + (tmp_path / "fit.R").read_text()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


@pytest.mark.needs_r
def test_labels_stay_text_in_every_format(table, tmp_path):
    fit = lmer("gaze ~ cond + (1 | reader_id)", table)
    fit.save(*(tmp_path / f"fit.{suffix}" for suffix in ("html", "tex", "md")))
    page = Page((tmp_path / "fit.html").read_text(encoding="utf-8"))
    assert set(AWKWARD) <= set(page.text)
    assert "script" not in page.tags
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"] * 2
    latex = (tmp_path / "fit.tex").read_text(encoding="utf-8")
    assert r"\$\textbackslash{}x\{1\}\$ 5\%\_\# &" in latex
    assert r"\textless{}script\textgreater{}a\&b" in latex
    markdown = rscript("cat(commonmark::markdown_html(readLines('fit.md'), extensions = TRUE))", tmp_path)
    assert set(AWKWARD) <= set(Page(markdown).text)
    assert figure_bytes(fit.plot(), "png").startswith(b"\x89PNG")  # as mathematics, \x would be an error


@pytest.mark.needs_r
def test_the_methods_paragraph_draws_on_the_tables_record(table, tmp_path):
    record = {
        "models": {"lm": {"name": "some/model", "revision": "abc123"}, "bert": {"name": "unused/model"}},
        "unit": "nats",
        "options": {"boundary_correction": True, "add": ["surprisal", "cosine"]},
        "corpus": {"simulated": True, "cleaning": [{"step": "drop_short", "ms": 80, "fixations_removed": 12}]},
    }
    table.to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "table.csv.json").write_text(json.dumps(record))
    table.attrs["eyetools"] = record
    for data in (table, tmp_path / "table.csv"):
        fit = lmer("gaze ~ surprisal + (1 | reader_id)", data, where="cond != '=1+1'")
        for fact in (
            "some/model (revision abc123)",
            "in nats",
            "simulated",
            "removed fixations under 80 ms (12 fixations)",
            "selected the 90",
            "lme4",
        ):
            assert fact in fit.methods()
        assert "unused/model" not in fit.methods()
        assert "simulated" in str(fit)


@pytest.mark.needs_r
def test_a_failed_save_leaves_every_old_output_whole(table, tmp_path, monkeypatch):
    fit = lmer("gaze ~ surprisal", table)
    (tmp_path / "fit.csv").write_text("old")

    def fail(*_):
        raise InputError("no room")

    monkeypatch.setattr(render, "write", fail)
    with pytest.raises(InputError, match="no room"):
        fit.save(tmp_path / "fit.csv", tmp_path / "fit.R", tmp_path / "fit.html")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"fit.csv": "old"}


@pytest.mark.parametrize("output", ["model.data.csv", "model.data.csv.json", "model.R", ".", "fit.odt", "no/fit.csv"])
def test_an_output_that_would_replace_the_table_or_cannot_be_written_is_refused(cli, tmp_path, output):
    for name in ("model.data.csv", "model.data.csv.json"):
        (tmp_path / name).write_text("y,x\n1,2\n")
    done = cli("lmer", tmp_path / "model.data.csv", "--formula", "y ~ x", "-o", tmp_path / output)
    assert done.exit_code == 2
    assert re.search("also an input|Cannot tell a format|no folder", done.stderr)
    assert {path.read_text() for path in tmp_path.iterdir()} == {"y,x\n1,2\n"}


@pytest.mark.skipif(os.name == "nt", reason="R would be found in the registry")
def test_without_r_there_is_one_message(table, tmp_path, monkeypatch):
    table.to_csv(tmp_path / "table.csv", index=False)
    done = eyetools_process("lmer", tmp_path / "table.csv", "--formula", "gaze ~ surprisal", PATH="", R_HOME="")
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(r"Error: Mixed models need R, .*Install R.*\n", done.stderr)
    monkeypatch.setenv("R_HOME", str(tmp_path))
    assert [name for name, version, _ in r_status() if version is None and name != "rpy2"] == [
        *("R", "lme4", "lmerTest", "jsonlite", "emmeans")
    ]


@pytest.mark.needs_r
def test_without_rpy2_the_package_imports_and_lmer_names_the_remedy():
    code = "import sys; sys.modules['rpy2'] = None; import eyetools, pandas; eyetools.lmer('y ~ 1', pandas.DataFrame())"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert re.search("InputError: .* pip install rpy2$", done.stderr)


@pytest.mark.needs_r
def test_status_reports_the_versions_that_a_fit_uses(table):
    used = lmer("gaze ~ 1", table).to_dict()["versions"]
    found = {name: version for name, version, _ in r_status()}
    assert (found["R"], found["lme4"]) == (used["R"], used["lme4"])


@pytest.mark.needs_r
def test_neither_the_locale_nor_a_profile_changes_the_result(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "profile").write_text(
        "cat('hello\\n'); options(contrasts = c('contr.sum', 'contr.poly'), OutDec = ',')\n"
    )
    arguments = ("lmer", tmp_path / "table.csv", "--formula", "gaze ~ cond + `délai (ms)` + (1|reader_id)", "--json")
    done = eyetools_process(*arguments, LC_ALL="C", R_PROFILE_USER=str(tmp_path / "profile"))
    terms = [row["term"] for row in json.loads(done.stdout)["fixed"]]
    assert terms[-2:] == [f"cond{AWKWARD[2]}", "`délai (ms)`"]


# A fit of hours by lme4's own search, so that only an interrupt can end it.
ENDLESS = """
import numpy as np, pandas as pd, eyetools
rng = np.random.default_rng(0)
table = pd.DataFrame(rng.normal(size=(20000, 13)), columns=["y", *"abcdefghijkl"])
table[["r", "s"]] = rng.integers(40, size=(20000, 2))
slopes = "+".join("abcdefghijkl")
eyetools.lmer("y ~ a", table)
print("ready", flush=True)
try:
    eyetools.lmer(f"y ~ ({slopes} | r) + ({slopes} | s)", table, optimizer="nloptwrap")
except KeyboardInterrupt:
    print("stopped", eyetools.lmer("y ~ a", table).n_obs)
"""


@pytest.mark.needs_r
@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_fit_and_the_next_one_works():
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"  # background jobs ignore it
    with subprocess.Popen([sys.executable, "-c", prelude + ENDLESS], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=300)[0] == "stopped 20000\n"
        finally:
            process.kill()


@pytest.mark.needs_r
def test_a_glmmtmb_model_that_is_read_into_a_new_r_has_its_residuals(table, tmp_path):
    fit = lmer("gaze ~ surprisal + (1 | reader_id)", table, family="gamma", link="log")
    fit.save(tmp_path / "model.rds")
    code = f"""serve <- ({LOADER})({json.dumps(SCRIPTS)})
    cat(serve(list2env(list(model = readRDS("model.rds"))), '{{"action": "residuals", "caller": "r"}}', raw()))"""
    (tmp_path / "read.R").write_text(code, encoding="utf-8")
    reply = json.loads(rscript("source('read.R')", tmp_path))
    assert reply["value"]["residual"] == pytest.approx(fit.residuals()["residual"].tolist())


@pytest.mark.needs_r
def test_one_core_computes_on_one_thread_as_the_workers_do():
    def blas_threads(*_):
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    start_r()
    with threadpool_limits(2, user_api="blas"), Pool(1) as pool:
        if blas_threads() != {2}:
            pytest.skip("the threads of this BLAS cannot be set")
        assert pool.map(blas_threads, [None], "Models") == [{1}]
        assert blas_threads() == {2}


@pytest.mark.needs_r
def test_a_worker_that_dies_stops_the_work_with_a_remedy():
    def kill_and_ask(r, _):
        r.kill()
        return r.ask("versions")

    with Pool(2) as pool, pytest.raises(InputError, match=r"ended early.*cores=1"):
        pool.map(kill_and_ask, [None], "Models")
