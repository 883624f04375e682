"""The repository as an R package, in real R. `R CMD check` runs tests/testthat, the examples and the vignette."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from eyetools import __version__, features

ROOT = Path(__file__).resolve().parents[2]
pytestmark = pytest.mark.needs_r


def r(*arguments, cwd, **environment):
    return subprocess.run(
        ["R", *arguments],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """The folder that `R CMD check` leaves, which holds its log and the installed package."""
    folder = tmp_path_factory.mktemp("r")
    suggested = re.search(r"^Suggests: (.*)", (ROOT / "DESCRIPTION").read_text(), re.MULTILINE)[1]
    names = re.sub(r" \(.*?\)", "", suggested).split(", ")
    find_packages = "for (name in commandArgs(TRUE)) find.package(name)"
    if r("-s", "-e", find_packages, "--args", *names, cwd=folder).returncode:
        pytest.skip(f"R lacks one of {suggested}")

    # R CMD build would first copy the whole environment. The caches change while other tests run.
    left_out = shutil.ignore_patterns(".eyetools-env", ".git", ".*_cache", ".hypothesis", "__pycache__", "*.csv")
    shutil.copytree(ROOT, folder / "eyetools", ignore=left_out)
    # The package is installed twice below, and compiling it is most of that work.
    with (folder / "eyetools" / "DESCRIPTION").open("a") as description:
        description.write("ByteCompile: no\n")
    built = r("CMD", "build", "eyetools", cwd=folder)
    assert built.returncode == 0, built.stdout + built.stderr

    # An empty repository on disk, or the check would ask CRAN for its index.
    (folder / "src" / "contrib").mkdir(parents=True)
    (folder / "src" / "contrib" / "PACKAGES").touch()
    (folder / "profile").write_text(f"options(repos = c(CRAN = '{folder.as_uri()}'))\n")
    options = ("--no-manual", "--no-build-vignettes", "--no-vignettes")  # the build has just run the vignette
    r("CMD", "check", *options, f"eyetools_{__version__}.tar.gz", cwd=folder, R_PROFILE_USER=str(folder / "profile"))
    return folder / "eyetools.Rcheck"


def test_the_testthat_tests_pass(checked):
    report = next((checked / "tests").glob("testthat.Rout*")).read_text(encoding="utf-8")
    assert re.search(r"FAIL 0 \| WARN 0 \| SKIP 0 \| PASS [1-9]", report), report


def test_r_cmd_check_is_clean(checked):
    log = (checked / "00check.log").read_text(encoding="utf-8")
    assert log.rstrip().endswith("Status: OK"), log


def test_the_vignette_reaches_a_table(checked):
    page = (checked / "eyetools" / "doc" / "eyetools.html").read_text(encoding="utf-8")
    assert re.search(r"<td[^>]*>freqlow</td>", page)


def test_without_python_models_are_fitted_and_drawn_and_features_name_the_remedy(checked):
    code = """
    library(eyetools)
    model <- et_lmer(Reaction ~ Days + (1 | Subject), lme4::sleepstudy)
    et_save(et_plot(model) + ggplot2::theme_bw(), "coefficients.png")
    cat(glance(model)$nobs, reticulate::py_available(), "\\n")
    tryCatch(et_features("texts.txt"), eyetools_error = function(error) cat(conditionMessage(error)))
    """
    (checked / "script.R").write_text(code)
    done = r("-s", "-f", "script.R", cwd=checked, R_LIBS=str(checked), RETICULATE_PYTHON=str(checked / "no-python"))
    assert re.match(r"180 FALSE \n.*Run et_setup\(\) once", done.stdout), done.stdout + done.stderr
    assert (checked / "coefficients.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it needs Linux and a C compiler")
def test_torch_keeps_to_its_own_blas_inside_r(checked, tiny_bert, tmp_path):
    # In the place of R's BLAS, one that crashes at once if torch calls it.
    (checked / "blas.c").write_text("void sgemm_(void) { __builtin_trap(); }")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "blas.so", "blas.c"], cwd=checked, check=True)
    code = """
    table <- eyetools::et_features(list("Owls hunt mice."), add = "cosine", bert = commandArgs(TRUE), cache = FALSE)
    cat(table$cosine[-1])
    """
    (checked / "blas.R").write_text(code)
    done = r(
        "-s",
        "-f",
        checked / "blas.R",
        "--args",
        tiny_bert,
        cwd=tmp_path,
        R_LIBS=str(checked),
        LD_PRELOAD=str(checked / "blas.so"),
    )
    expected = features(["Owls hunt mice."], add="cosine", bert=tiny_bert)["cosine"][1:].tolist()
    assert [float(value) for value in done.stdout.split()] == pytest.approx(expected, abs=1e-5), done.stderr
