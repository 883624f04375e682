import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from eyetools.cli import main

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora."""
    folder = os.environ.get("EYETOOLS_CORPORA")
    if not folder:
        pytest.skip("EYETOOLS_CORPORA is not set, so the real corpora are not at hand")
    return Path(folder).resolve()


@pytest.fixture
def cli():
    """Run `eyetools ARGS` in this process. The result has exit_code, stdout and stderr."""
    return lambda *args: CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
