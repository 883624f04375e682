"""The memory that `convert` needs for a wide Data Viewer export, and the time and memory of reading an ASC file.

\b
    ./run python analyses/benchmark_reading.py "$EYETOOLS_CORPORA" --megabytes 300
    ./run python analyses/benchmark_reading.py "$EYETOOLS_CORPORA" --asc --megabytes 1000

The files are real ones, repeated under other readers' names or as further trials until they have that size. The peer is
pandas' read_csv of the same files, or a plain loop over the ASC file's lines. Each runs in a process of its own.
It needs Linux or macOS, since Python cannot tell a process's peak memory on Windows.
"""

import csv
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import click

REPORTS = {
    "fixations_Paragraph.csv": "onestop_full_columns_fixations.csv",
    "ia_Paragraph.csv": "onestop_full_columns_ia.csv",
}
PANDAS = "import pandas, sys; tables = [pandas.read_csv(name, low_memory=False) for name in sys.argv[1:]]"
LOOP = "import sys; rows = [line.split() for line in open(sys.argv[1], errors='replace') if line.startswith('EFIX')]"
TINY_MEGABYTES = 0.1  # gives one copy of the files


class Usage(NamedTuple):
    processor_seconds: float
    peak_megabytes: float


def measure_python(*arguments: object) -> Usage:
    """Run Python with these arguments."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=output)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = status  # or Popen would warn that the process is still running
        if status:
            output.seek(0)
            raise click.ClickException(output.read().decode()[-2000:])
    units_in_megabyte = 1e6 if sys.platform == "darwin" else 1e3
    return Usage(used.ru_utime + used.ru_stime, used.ru_maxrss / units_in_megabyte)


def write_reports(corpora: Path, folder: Path, megabytes: float) -> list[Path]:
    sources = {folder / name: corpora / "dataviewer" / theirs for name, theirs in REPORTS.items()}
    n_copies = math.ceil(megabytes * 1e6 / sum(source.stat().st_size for source in sources.values()))
    for path, source in sources.items():
        with source.open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        column = header.index("participant_id")
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(header)
            for copy in range(n_copies):
                writer.writerows([*row[:column], f"{row[column]}_{copy}", *row[column + 1 :]] for row in rows)
    return list(sources)


def write_asc(corpora: Path, folder: Path, megabytes: float) -> list[Path]:
    source = corpora / "asc" / "experiment-builder"
    for areas in source.rglob("*.ias"):
        copy = folder / areas.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(areas.read_bytes())
    content = (source / "002.asc").read_bytes()
    with (folder / "002.asc").open("wb") as file:
        for _ in range(math.ceil(megabytes * 1e6 / len(content))):
            file.write(content)
    return [folder / "002.asc"]


def summary(label: str, usage: Usage, size: float) -> str:
    seconds, peak = usage
    return f"{label:18}{seconds:6.1f} s, {peak:6,.0f} MB: {peak / size:.2f} for each MB"


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--megabytes", default=300.0, show_default=True, help="The size of the files.")
@click.option("--asc", is_flag=True, help="Read an ASC file instead of the reports.")
@click.option("--no-peer", is_flag=True, help="Leave out the peer, for a size that it cannot hold.")
@click.option("--quick", is_flag=True, help="Only check that the script runs.")
def main(corpora: Path, megabytes: float, asc: bool, no_peer: bool, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "export"
        folder.mkdir()
        convert = ("-m", "eyetools", "convert", folder, "-o", Path(name) / "corpus")
        write = write_asc if asc else write_reports
        write(corpora, folder, TINY_MEGABYTES)
        floor = measure_python(*convert).peak_megabytes
        files = write(corpora, folder, TINY_MEGABYTES if quick else megabytes)
        size = sum(file.stat().st_size for file in files) / 1e6
        print(f"{size:,.0f} MB. For one copy of the files, convert needs {floor:.0f} MB, nearly all for its libraries.")
        if not quick:
            usage = measure_python(*convert)
            beyond_floor = (usage.peak_megabytes - floor) / size
            print(f"{summary('eyetools convert', usage, size)}, or {beyond_floor:.2f} beyond that")
        if not no_peer:
            label, script = ("plain loop", LOOP) if asc else ("pandas", PANDAS)
            print(summary(label, measure_python("-c", script, *files), size))


if __name__ == "__main__":
    main()
