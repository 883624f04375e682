"""eyetools installed outside the checkout, from a wheel and from a git URL, and run with the network cut."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import eyetools

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]
WITHOUT_DEPENDENCIES = ["--no-deps", "--no-build-isolation", "--no-index"]
# Python runs this at its start. It stops at any use of the network, and fails if a module came from the checkout.
SITECUSTOMIZE = f"""
import atexit, os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os.write(2, b"The network was asked for.")
        os._exit(3)

def check_origins():
    ours = [module for name, module in sys.modules.items() if name.startswith("eyetools")]
    if any(module.__file__.startswith({str(ROOT) + os.sep!r}) for module in ours):
        os._exit(4)

sys.addaudithook(refuse)
atexit.register(check_origins)
"""
# Several commands in one process, because loading torch and R takes longer than the commands do.
RUN_COMMANDS = """
import json, sys
from eyetools.cli import main

for arguments in json.loads(sys.argv[1]):
    main(arguments, standalone_mode=False)
"""
pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="it installs from the repository")


def run(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def install(requirement, site):
    run(*PIP, "install", *WITHOUT_DEPENDENCIES, "--no-compile", "--target", site, requirement)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "eyetools"}
    return site


def installed_files(site):
    paths = [*(site / "bin").iterdir(), *(site / "eyetools").rglob("*")]
    return {path.relative_to(site): path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the checkout as it stands, without what git ignores."""
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "All"]):
        run("git", *author, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def from_wheel(source, tmp_path_factory):
    """The folder that a wheel was installed into."""
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", *WITHOUT_DEPENDENCIES, "--wheel-dir", folder, source)
    [wheel] = folder.glob("eyetools-*-py3-none-any.whl")
    return install(wheel, folder / "site")


def test_the_wheel_holds_the_r_code(from_wheel):
    installed = {file.name for file in (from_wheel / "eyetools" / "R").glob("*.R")}
    assert installed == {file.name for file in ROOT.glob("R/*.R")}


def test_a_git_url_installs_the_same_files_as_the_wheel(source, from_wheel, tmp_path):
    from_git = install(f"git+{source.as_uri()}", tmp_path / "site")
    assert installed_files(from_git) == installed_files(from_wheel)


@pytest.fixture
def downloaded_models():
    eyetools.features(["Owls hunt."], add="surprisal,cosine", cache=False)
    eyetools.cmcl.predict(["Owls hunt."], cache=False)


@pytest.mark.needs_r
def test_the_demo_and_cmcl_run_offline_outside_the_checkout(from_wheel, downloaded_models, tmp_path):
    site = shutil.copytree(from_wheel, tmp_path / "site")
    (site / "sitecustomize.py").write_text(SITECUSTOMIZE)
    (tmp_path / "texts.txt").write_text("Owls hunt mice.\n")
    variables = {name: value for name, value in os.environ.items() if not name.endswith("_OFFLINE")}
    # With an empty cache, the models must be loaded.
    variables |= {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(tmp_path)}

    run(sys.executable, site / "bin" / "eyetools", "example", "-o", "export", cwd=tmp_path, env=variables)
    commands = [
        ["demo", "-o", "demo"],
        ["cmcl", "predict", "texts.txt", "-o", "predicted.csv"],
        ["lmer", "demo/table.csv", "--formula", "nfd ~ length", "-o", "report.html"],
    ]
    printed = run(sys.executable, "-c", RUN_COMMANDS, json.dumps(commands), cwd=tmp_path, env=variables)
    assert "(Intercept)" in printed
    assert (tmp_path / "predicted.csv").read_text(encoding="utf-8").count("\n") == 4
    assert "simulated" in (tmp_path / "report.html").read_text(encoding="utf-8")
