"""How long the page of `eyetools inspect` takes to open in Chromium for the Provo corpus, beside an empty page.

Each time is that of a whole run of the browser, from its start to a finished screenshot. The two pages take turns.
"""

import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import click

import eyetools


def seconds_to_draw(browser: str, page: Path) -> float:
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={page.parent}"]
    start = time.perf_counter()
    subprocess.run([browser, *options, f"--screenshot={page}.png", page.as_uri()], check=True, capture_output=True)
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--quick", is_flag=True, help="Only write the page of a small corpus.")
def main(corpora: Path, quick: bool) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder) / "quality.html"
        inspection = eyetools.inspect(corpora / ("drift-italian" if quick else "provo-scanpaths"), page)
        click.echo(f"{len(inspection.trials):,} trials make a page of {page.stat().st_size / 1e6:.1f} MB.")
        if quick:
            return
        browser = shutil.which("chromium") or shutil.which("google-chrome")
        if browser is None:
            raise click.ClickException("Chromium is not installed.")
        empty_page = Path(folder) / "empty.html"
        empty_page.write_text("<p>Nothing.")
        page_times = []
        empty_times = []
        for _ in range(5):
            page_times.append(seconds_to_draw(browser, page))
            empty_times.append(seconds_to_draw(browser, empty_page))
    full = statistics.median(page_times)
    empty = statistics.median(empty_times)
    click.echo(f"It opens in {full:.2f} s, and an empty page in {empty:.2f} s: {full / empty:.1f} times as long.")


if __name__ == "__main__":
    main()
