"""Versions of R's packages that give wrong results are not used for them."""

import subprocess

import pytest

from eyetools.mixed.installation import r_home
from eyetools.mixed.requests import SCRIPTS

pytestmark = pytest.mark.needs_r

AS_IF_OLDER = """
for (file in list.files(commandArgs(TRUE), "[.]R$", full.names = TRUE)) source(file)
older <- function(name) package_version(c(lme4 = "2.0-1", glmmTMB = "1.1.10")[[name]])
for (name in c("has_covariance_structures", "require_engine")) {
  code <- gsub("utils::packageVersion", "older", deparse(get(name)), fixed = TRUE)
  assign(name, eval(str2expression(code)))
}
attempt <- function(...) {
  tryCatch(et_summary(suppressWarnings(suppressMessages(et_lmer(...))))$formula, eyetools_error = conditionMessage)
}
sleep <- transform(lme4::sleepstudy, noise = sin(seq_along(Days)))
writeLines(c(
  attempt(Reaction ~ Days + diag(Days | Subject), sleep),
  attempt(Reaction ~ Days + noise + (Days + noise | Subject), sleep, simplify = TRUE),
  attempt(Reaction ~ Days + (1 | Subject), sleep, family = "gamma")
))
"""


def test_lme4_2_0_1_gets_no_diag_and_glmmtmb_1_1_10_no_model():
    command = [r_home() / "bin" / "Rscript", "-", SCRIPTS]
    done = subprocess.run(command, input=AS_IF_OLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    asked, simplified, gamma = done.stdout.splitlines()
    assert "needs lme4 2.0-6" in asked
    assert "||" in simplified and "diag" not in simplified
    assert "needs glmmTMB 1.1.11" in gamma or "R lacks glmmTMB" in gamma
