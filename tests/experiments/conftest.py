from pathlib import Path

import pytest

import eyetools


@pytest.fixture(scope="session")
def cases():
    """Simulated tables on which version 0.2 gave a false finding, a wrong number or lost a file."""
    return Path(__file__).parents[1] / "cases" / "analysis"


@pytest.fixture(scope="session")
def analyse(cases):
    """`experiment` on one of the cases or on a table, by default with the factor cond."""

    def run(source, factors="cond", **options):
        return eyetools.experiment(cases / source if isinstance(source, str) else source, factors, cores=1, **options)

    return run


@pytest.fixture(scope="session")
def in_r():
    """The numbers that some R code gives, without any of eyetools' R code."""
    from eyetools.mixed.session import Session

    def run(code):
        from rpy2 import rinterface

        Session()
        return list(rinterface.evalr(f"local(suppressWarnings(suppressMessages({{ {code} }})))"))

    return run
