"""The headers are spelt as the trackers' programs write them. The rows are made up."""

from pathlib import Path

import pandas as pd
import pytest

from eyetools import InputError, read_corpus

SMI_EVENTS = Path(__file__).parents[1] / "cases" / "files" / "smi-events.txt"
TEXTS = ["Owls hunt mice."]


def table(*names, above="", separator="\t"):
    rows = [names, *([str(100 * row + column) for column in range(len(names))] for row in (1, 2, 3))]
    return above + "".join(separator.join(row) + "\n" for row in rows)


REPORT = ("RECORDING_SESSION_LABEL", "TRIAL_INDEX", "sentence")
EXPORTS = [
    ("events from SMI's BeGaze", SMI_EVENTS.read_text()),
    ("events from SMI's BeGaze", table("Trial", "Participant", "Event Start Trial Time [ms]", "Event Duration [ms]")),
    ("samples from SMI's BeGaze", table("Time", "Type", "Trial", "L POR X [px]", above="## [iView]\n## Date:\t1\n")),
    ("samples from SMI's BeGaze", table("RecordingTime [ms]", "Participant", "Point of Regard Right X [px]")),
    ("statistics from SMI's BeGaze", table("Participant", "AOI Name", "Net Dwell Time [ms]", "Fixation Count")),
    ("Tobii", table("Recording timestamp [ms]", "Participant name", "Gaze point X [DACS px]", "Eye movement type")),
    ("Tobii", table("ParticipantName", "FixationIndex", "GazeEventDuration", "FixationPointX (MCSpx)")),
    ("Tobii", table("Recording.timestamp", "Participant.name", separator=",")),
    ("metrics from Tobii", table("Participant", "TOI", "AOI", "Total_duration_of_fixations", "Number_of_fixations")),
    ("Gazepoint", table("MEDIA_ID", "CNT", "FPOGX", "FPOGY", "FPOGD", "FPOGID", separator=",")),
    ("Pupil Labs", table("id", "start_timestamp", "duration", "norm_pos_x", "norm_pos_y", separator=",")),
    ("Pupil Labs", table("fixation id", "start timestamp [ns]", "duration [ms]", "fixation x [px]", separator=",")),
    ("iMotions", table("Row", "Timestamp", "Duration", "Fixation Index", above="#INFO\n#iMotions version\t9\n#DATA\n")),
    ("iMotions", table("Timestamp", "ET_GazeLeftx", "ET_GazeLefty", separator=",")),
    ("sample report", table(*REPORT, "RIGHT_GAZE_X", "TIMESTAMP")),
    ("saccade report", table(*REPORT, "CURRENT_SAC_AMPLITUDE", "NEXT_FIX_DURATION")),
    ("message report", table(*REPORT, "CURRENT_MSG_TEXT", "CURRENT_MSG_TIME")),
    ("trial report", table(*REPORT, "AVERAGE_FIXATION_DURATION", "DURATION", "IA_COUNT")),
]


@pytest.mark.parametrize(("name", "content"), EXPORTS, ids=[name for name, _ in EXPORTS])
@pytest.mark.parametrize("file", ["s01.txt", "fixations.csv"])
def test_an_export_is_refused_by_its_name_alone_or_in_a_folder(tmp_path, name, content, file):
    (tmp_path / file).write_text(content)
    for source in (tmp_path / file, tmp_path):
        with pytest.raises(InputError, match=rf"{file} is .*{name}.*\. Export"):
            read_corpus(source)
    (tmp_path / "words.csv").write_text("text\nOwls hunt mice.\n")
    with pytest.raises(InputError, match=name):
        read_corpus(tmp_path)


# One export with lines above its table, one with a column `duration`, and one with readers and texts.
SAMPLES = [EXPORTS[0], EXPORTS[10], EXPORTS[-1]]


@pytest.mark.parametrize(("name", "content"), SAMPLES, ids=[name for name, _ in SAMPLES])
@pytest.mark.parametrize("file", ["s01.txt", "fixations.csv"])
def test_an_export_is_refused_whatever_the_options(tmp_path, name, content, file):
    (tmp_path / file).write_text(content)
    for options in ({"words": TEXTS}, {"format": "table"}, {"format": "measures"}, {"columns": {"reader_id": "a"}}):
        for source in (tmp_path / file, tmp_path):
            with pytest.raises(InputError, match=rf"{file} is .*{name}.*\. Export"):
                read_corpus(source, **options)


def test_an_export_is_refused_as_a_workbook_as_a_frame_and_as_the_words(tmp_path):
    samples = pd.DataFrame({"Recording timestamp": [1, 2], "Participant": "a", "word": "Owls"})
    samples.to_excel(tmp_path / "a.xlsx", index=False)
    for source in (samples, tmp_path / "a.xlsx"):
        with pytest.raises(InputError, match="Tobii"):
            read_corpus(source)
    with pytest.raises(InputError, match="BeGaze"):
        read_corpus(pd.DataFrame({"reader_id": "a", "word_index": [1], "duration": 200}), words=SMI_EVENTS)


@pytest.mark.parametrize(("file", "name"), [("a.IDF", "SMI"), ("a.edf", "edf2asc"), ("gaze.pldata", "Pupil Labs")])
def test_a_recording_is_known_by_its_extension(tmp_path, file, name):
    (tmp_path / file).write_bytes(bytes(range(256)))
    for source in (tmp_path / file, tmp_path):
        for format in (None, "table"):
            with pytest.raises(InputError, match=name):
                read_corpus(source, format=format)


@pytest.mark.parametrize("name", ["average_fixation_duration", "RecordingTime_ms", "recording_timestamp"])
@pytest.mark.parametrize(
    "content", ["item,sentence,{}\n1,Snow,200\n2,Rain,210\n", "item,word,{}\n1,Snow,200\n1,Rain,210\n"]
)
def test_a_labs_table_may_share_a_columns_name_with_an_export(tmp_path, name, content):
    (tmp_path / "items.csv").write_text(content.format(name))
    words = read_corpus(tmp_path / "items.csv").words
    assert words[["word", name]].to_numpy().tolist() == [["Snow", 200], ["Rain", 210]]


def test_samples_without_a_reader_are_no_table_of_texts():
    with pytest.raises(InputError, match="sample report"):
        read_corpus(pd.DataFrame({"sentence": "Owls hunt.", "RIGHT_GAZE_X": [100, 101, 103]}))


def tobii(durations, events="Fixation"):
    columns = {"Recording timestamp": range(len(durations)), "Participant name": "a", "Eye movement type": events}
    return pd.DataFrame(columns | {"Gaze event duration": durations, "area": 2})


MAPPED = {"reader_id": "Participant name", "duration": "Gaze event duration", "word_index": "area"}


def test_a_trackers_fixations_are_read_through_their_columns_names():
    assert read_corpus(tobii([200, 230]), words=TEXTS, columns=MAPPED).fixations["duration"].tolist() == [200, 230]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (tobii([200, 200, 200, 230, 230]), "Tobii.*a row for each sample"),
        (tobii([200, 30, 230], ["Fixation", "Saccade", "Fixation"]), "Tobii.*row 2, Eye movement type is Saccade"),
    ],
)
def test_naming_the_columns_makes_no_fixations_of_samples_or_saccades(rows, message):
    with pytest.raises(InputError, match=message):
        read_corpus(rows, words=TEXTS, columns=MAPPED)


def test_naming_the_columns_of_a_file_of_several_tables_still_names_the_tracker():
    with pytest.raises(InputError, match="BeGaze"):
        read_corpus(SMI_EVENTS, words=TEXTS, columns={"reader_id": "Trial", "word_index": "Number"})


def test_a_trackers_statistics_are_a_table_of_measures_once_the_words_are_named():
    rows = pd.DataFrame(
        {"Participant": list("aabb"), "item": 1, "AOI Name": ["Owls", "hunt."] * 2, "Net Dwell Time [ms]": range(4)}
    )
    assert read_corpus(rows, columns={"word": "AOI Name"}).measures["Net Dwell Time [ms]"].tolist() == [0, 1, 2, 3]


def test_other_reports_do_not_stand_in_the_way_of_a_fixation_report(tmp_path):
    (tmp_path / "fix.txt").write_text(
        "RECORDING_SESSION_LABEL\tTRIAL_INDEX\tCURRENT_FIX_DURATION\tCURRENT_FIX_INTEREST_AREA_ID\tsentence\n"
        "a\t1\t200\t2\tOwls hunt.\n"
    )
    for name, content in EXPORTS[-4:]:
        (tmp_path / f"{name}.txt").write_text(content)
    (tmp_path / "a.edf").write_bytes(b"SR_RESEARCH")
    corpus = read_corpus(tmp_path)
    assert corpus.words["word"].tolist() == ["Owls", "hunt."]
    assert "5 file(s)" in corpus.record["notes"][-1]
