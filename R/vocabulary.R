# Written by eyetools/mixed/vocabulary.py from the Python modules that define these. Do not edit it.

reader_names <- c(
  "reader_id", "subject", "subject_id", "subjectid", "subject.id", "subject_nr", "subjectnr", "subject.nr",
  "subject_no", "subjectno", "subject.no", "subject_num", "subjectnum", "subject.num", "subject_number",
  "subjectnumber", "subject.number", "subject_code", "subjectcode", "subject.code", "subj", "subj_id", "subjid",
  "subj.id", "subj_nr", "subjnr", "subj.nr", "subj_no", "subjno", "subj.no", "subj_num", "subjnum", "subj.num",
  "subj_number", "subjnumber", "subj.number", "subj_code", "subjcode", "subj.code", "sub", "sub_id", "subid",
  "sub.id", "sub_nr", "subnr", "sub.nr", "sub_no", "subno", "sub.no", "sub_num", "subnum", "sub.num", "sub_number",
  "subnumber", "sub.number", "sub_code", "subcode", "sub.code", "participant", "participant_id", "participantid",
  "participant.id", "participant_nr", "participantnr", "participant.nr", "participant_no", "participantno",
  "participant.no", "participant_num", "participantnum", "participant.num", "participant_number", "participantnumber",
  "participant.number", "participant_code", "participantcode", "participant.code", "reader", "reader_id", "readerid",
  "reader.id", "reader_nr", "readernr", "reader.nr", "reader_no", "readerno", "reader.no", "reader_num", "readernum",
  "reader.num", "reader_number", "readernumber", "reader.number", "reader_code", "readercode", "reader.code",
  "worker", "worker_id", "workerid", "worker.id", "worker_nr", "workernr", "worker.nr", "worker_no", "workerno",
  "worker.no", "worker_num", "workernum", "worker.num", "worker_number", "workernumber", "worker.number",
  "worker_code", "workercode", "worker.code", "ppt", "ppt_id", "pptid", "ppt.id", "ppt_nr", "pptnr", "ppt.nr",
  "ppt_no", "pptno", "ppt.no", "ppt_num", "pptnum", "ppt.num", "ppt_number", "pptnumber", "ppt.number", "ppt_code",
  "pptcode", "ppt.code", "pp", "pp_id", "ppid", "pp.id", "pp_nr", "ppnr", "pp.nr", "pp_no", "ppno", "pp.no", "pp_num",
  "ppnum", "pp.num", "pp_number", "ppnumber", "pp.number", "pp_code", "ppcode", "pp.code", "recording_session_label"
)

item_names <- c(
  "item", "item_id", "itemid", "item.id", "item_nr", "itemnr", "item.nr", "item_no", "itemno", "item.no", "item_num",
  "itemnum", "item.num", "item_number", "itemnumber", "item.number", "item_code", "itemcode", "item.code",
  "sentence_id", "sentenceid", "sentence.id", "sentence_nr", "sentencenr", "sentence.nr", "sentence_no", "sentenceno",
  "sentence.no", "sentence_num", "sentencenum", "sentence.num", "sentence_number", "sentencenumber",
  "sentence.number", "sentence_code", "sentencecode", "sentence.code", "sent_id", "sentid", "sent.id", "sent_nr",
  "sentnr", "sent.nr", "sent_no", "sentno", "sent.no", "sent_num", "sentnum", "sent.num", "sent_number", "sentnumber",
  "sent.number", "sent_code", "sentcode", "sent.code", "stimulus_id", "stimulusid", "stimulus.id", "stimulus_nr",
  "stimulusnr", "stimulus.nr", "stimulus_no", "stimulusno", "stimulus.no", "stimulus_num", "stimulusnum",
  "stimulus.num", "stimulus_number", "stimulusnumber", "stimulus.number", "stimulus_code", "stimuluscode",
  "stimulus.code", "stim_id", "stimid", "stim.id", "stim_nr", "stimnr", "stim.nr", "stim_no", "stimno", "stim.no",
  "stim_num", "stimnum", "stim.num", "stim_number", "stimnumber", "stim.number", "stim_code", "stimcode", "stim.code",
  "text_id_source", "text_id"
)

position_names <- c(
  "word_index", "word_id_within_trial", "word_id", "wordid", "word.id", "word_nr", "wordnr", "word.nr", "word_no",
  "wordno", "word.no", "word_num", "wordnum", "word.num", "word_number", "wordnumber", "word.number", "word_pos",
  "wordpos", "word.pos", "word_position", "wordposition", "word.position", "wordindex", "word.index", "word_idx",
  "wordidx", "word.idx", "position", "wnum", "wordn", "zone", "ia_id"
)

region_names <- c(
  "region", "region_id", "regionid", "region.id", "region_nr", "regionnr", "region.nr", "region_no", "regionno",
  "region.no", "region_num", "regionnum", "region.num", "region_number", "regionnumber", "region.number",
  "region_code", "regioncode", "region.code", "region_name", "regionname", "region.name", "region_label",
  "regionlabel", "region.label", "roi", "roi_id", "roiid", "roi.id", "roi_nr", "roinr", "roi.nr", "roi_no", "roino",
  "roi.no", "roi_num", "roinum", "roi.num", "roi_number", "roinumber", "roi.number", "roi_code", "roicode",
  "roi.code", "roi_name", "roiname", "roi.name", "roi_label", "roilabel", "roi.label", "aoi", "aoi_id", "aoiid",
  "aoi.id", "aoi_nr", "aoinr", "aoi.nr", "aoi_no", "aoino", "aoi.no", "aoi_num", "aoinum", "aoi.num", "aoi_number",
  "aoinumber", "aoi.number", "aoi_code", "aoicode", "aoi.code", "aoi_name", "aoiname", "aoi.name", "aoi_label",
  "aoilabel", "aoi.label", "reg", "reg_id", "regid", "reg.id", "reg_nr", "regnr", "reg.nr", "reg_no", "regno",
  "reg.no", "reg_num", "regnum", "reg.num", "reg_number", "regnumber", "reg.number", "reg_code", "regcode",
  "reg.code", "reg_name", "regname", "reg.name", "reg_label", "reglabel", "reg.label", "segment", "segment_id",
  "segmentid", "segment.id", "segment_nr", "segmentnr", "segment.nr", "segment_no", "segmentno", "segment.no",
  "segment_num", "segmentnum", "segment.num", "segment_number", "segmentnumber", "segment.number", "segment_code",
  "segmentcode", "segment.code", "segment_name", "segmentname", "segment.name", "segment_label", "segmentlabel",
  "segment.label"
)

spelling_names <- c(
  "word", "ia_label"
)

fixation_names <- c(
  "fixation_index", "current_fix_index"
)

times_never_zero <- c(
  "first_fixation", "single_fixation", "gaze", "right_bounded", "go_past", "total_time", "nfd", "reading_time"
)

aliases_never_zero <- c(
  "ffd", "ffdur", "first_fix", "firstfix", "firstfixation", "ia_first_fixation_duration", "rtfirstfix", "sfd",
  "single_fix", "singlefix", "singlefixation", "gd", "gzd", "gdur", "fprt", "first_pass", "firstpass",
  "ia_first_run_dwell_time", "rtfirstpass", "rbrt", "ia_selective_regression_path_duration", "rtrightbound", "gpt",
  "rpd", "rpdur", "gopast", "regression_path", "ia_regression_path_duration", "rtgopast", "tvt", "trt", "tft",
  "totfixdur", "totaltime", "total_fixation", "total_reading_time", "ia_dwell_time"
)

position_measures <- c(
  "first_landing", "launch_site", "nlp", "nscd", "saccade_amplitude"
)

measures_with_real_zero <- c(
  "reread", "n_fixations", "skipped", "regression_in", "regression_out", "refixated", "previous_skipped",
  "first_landing", "launch_site", "nlp", "nscd", "saccade_amplitude", "is_regression"
)

time_measures <- c(
  "first_fixation", "single_fixation", "gaze", "right_bounded", "go_past", "total_time", "second_pass", "rereading",
  "nfd", "reading_time"
)

column_labels <- c(
  "first_fixation" = "first-fixation duration",
  "single_fixation" = "single-fixation duration",
  "gaze" = "gaze duration",
  "right_bounded" = "right-bounded time",
  "go_past" = "go-past time",
  "total_time" = "total time",
  "second_pass" = "second-pass time",
  "rereading" = "rereading time",
  "reread" = "rereading",
  "nfd" = "fixation duration",
  "reading_time" = "reading time",
  "n_fixations" = "number of fixations",
  "skipped" = "skipping",
  "regression_in" = "regressions in",
  "regression_out" = "regressions out",
  "refixated" = "refixations",
  "previous_skipped" = "skipping of the previous word",
  "first_landing" = "first landing position",
  "launch_site" = "launch site",
  "nlp" = "landing position",
  "nscd" = "saccade distance",
  "saccade_amplitude" = "saccade amplitude",
  "is_regression" = "regressive saccades",
  "lm_entropy" = "contextual entropy",
  "eyelm_skip_probability" = "EyeLM\u2019s chance of a skip",
  "eyelm_p_skipped" = "EyeLM\u2019s chance of a first-pass skip",
  "eyelm_p_skip" = "EyeLM\u2019s chance of a skipping saccade",
  "eyelm_p_refixation" = "EyeLM\u2019s chance of a refixation",
  "eyelm_p_regression" = "EyeLM\u2019s chance of a regression",
  "eyelm_duration" = "EyeLM\u2019s expected fixation duration",
  "mean_skipped" = "skipping rate",
  "mean_reread" = "rereading rate",
  "mean_refixated" = "refixation rate",
  "mean_regression_in" = "rate of regressions in",
  "mean_regression_out" = "rate of regressions out",
  "mean_previous_skipped" = "skipping rate of the previous word",
  "n_readers" = "number of readers",
  "is_sentence_first" = "first in its sentence",
  "is_sentence_last" = "last in its sentence",
  "sentence_position" = "position in the sentence",
  "pos" = "part of speech",
  "dependency" = "dependency length",
  "reader_id" = "reader",
  "text_id" = "text",
  "(Intercept)" = "intercept"
)

usual_contrast <- "half"
most_repeated <- 0.4
time_ending <- "[_.]?(dur|duration|time|ms)$"
shortest_typical_ms <- 50
