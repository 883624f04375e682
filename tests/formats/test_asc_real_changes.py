"""Display changes against a lab's own columns, in ASC files that are rebuilt from its fixations and times.

The data are Experiment 2b of github.com/martin-vasilev/preview_costs. Its `nextFlag` is SFIX if a change began in a
saccade, and `tNextFlag` is then the start of the next fixation, and otherwise that of the fixation in which it began.
"""

import pandas as pd
import pytest

from eyetools import read_corpus
from eyetools.io import read_table

N_READERS = 4


def write_asc_files(study, folder, n_readers, with_boundary=True):
    """Write the first readers' files, and return the lab's table of their changes."""
    changes = read_table(study / "preproc" / "DC.Rda").query("sub <= @n_readers")
    fixations = read_table(study / "preproc" / "raw_fix.Rda").dropna(subset="fix_dur")
    sentences = pd.read_csv(study / "Corpus" / "Corpus2.txt", sep="\t", encoding="cp1252", index_col="item")["Sentence"]
    by_trial = fixations.groupby(["sub", "item"])
    for reader, trials in changes.groupby("sub"):
        lines = ["** CONVERTED FROM made-up.edf"]
        for change in trials.itertuples():
            path = by_trial.get_group((reader, change.item))
            lines += trial_lines(change, path, sentences[change.item], with_boundary)
        (folder / f"{reader:.0f}.asc").write_text("\n".join(lines) + "\n", "utf-8")
    return changes


def trial_lines(change, path, sentence, with_boundary):
    begin = min(path["SFIX"].min(), change.tStarted) - 1
    end = max(path["EFIX"].max(), change.tCompleted) + 1
    lines = [(begin - 3, f"MSG\t{begin - 3:.0f} TRIALID E{change.cond:.0f}I{change.item:.0f}D0")]
    messages = [(begin - 2, f"BOUNDARY {change.Bnd_loc:.0f}")] if with_boundary else []
    for n, letter in enumerate(sentence):
        messages.append((begin - 2, f"REGION CHAR {n} 1 {letter} {50 + 11 * n} 364 {61 + 11 * n} 404"))
    messages += [(begin, "SYNCTIME"), (end, "DISPLAY OFF"), (end + 2, "TRIAL_RESULT 0")]
    messages += [(change.tStarted, "DISPLAY CHANGE STARTED"), (change.tCompleted, "DISPLAY CHANGE COMPLETED")]
    lines += [(time, f"MSG\t{time:.0f} {text}") for time, text in messages]
    lines += [(begin - 1, f"START\t{begin - 1:.0f} RIGHT EVENTS"), (end + 1, f"END\t{end + 1:.0f} EVENTS")]
    for fixation, next_start in zip(path.itertuples(), path["SFIX"].shift(-1), strict=True):
        start, stop = int(fixation.SFIX), int(fixation.EFIX)
        lines.append((stop, f"EFIX R\t{start}\t{stop}\t{stop - start + 1}\t{fixation.xPos}\t384\t900"))
        # The lab kept no times of blinks, but it flagged the fixation before each.
        if fixation.after_blink == 1 and next_start - stop > 2:
            lines.append((next_start, f"EBLINK R\t{stop + 1}\t{next_start - 1:.0f}\t{next_start - stop - 1:.0f}"))
    return [text for _, text in sorted(lines, key=lambda line: line[0])]


def beside_the_labs(folder, changes, **options):
    ours = read_corpus(folder, **options).fixations.drop_duplicates(["reader_id", "text_id"])
    ours = ours.assign(sub=ours["reader_id"].astype(float), item=ours["item"].astype(float))
    return changes.merge(ours, on=["sub", "item"], suffixes=("", "_ours"), validate="1:1")


@pytest.fixture(scope="module")
def rebuilt(corpora, tmp_path_factory):
    folder = tmp_path_factory.mktemp("asc")
    return folder, write_asc_files(corpora / "papers" / "preview-2b", folder, N_READERS)


def test_triggers_and_delays_are_the_labs(rebuilt):
    both = beside_the_labs(*rebuilt)
    assert len(both) == len(rebuilt[1])
    in_saccade = both[both["nextFlag"] == "SFIX"]
    assert in_saccade["change_trigger"].tolist() == in_saccade["hook"].map({0: "saccade", 1: "hook"}).tolist()
    timed = both[(both["nextFlag"] == "SFIX") | (both["change_trigger"] == "late")]
    assert (timed["change_delay"] == timed["tCompleted"] - timed["tNextFlag"]).all()
    # The lab removed a few first fixations in which the display had changed. No hook or saccade is expected otherwise.
    in_fixation = both[(both["nextFlag"] == "EFIX") & (both["change_time"] > 1)]
    assert set(in_fixation["change_trigger"]) == {"early", "late"}
    assert (both["change_blink"] == (both["blink"] == 1)).mean() > 0.97
