"""Random experiments are written as ASC files, in each program's dialect, and must read back as they were made up."""

import random
from dataclasses import dataclass, field

import pytest

from eyetools import read_corpus

# Some words are the tracker's own.
WORDS = ["owls", "END", "START", "hunt,", "at", "night", "DELAY", "café", "1984", "a", "rain", "MSG", "fell", "var"]
CONDITIONS = ["high", "low", "LONG DELAY CUE", "END OF LINE"]
LETTER = 12


@dataclass
class Page:
    words: list
    boxes: list  # left, top, right, bottom
    fixations: list  # the word's position, and the duration


@dataclass
class Trial:
    item: int
    condition: str
    pages: list
    aborted: bool = False


def made_up_page(rng, lines):
    words = [*rng.sample(WORDS, rng.randint(3, 7)), f"w{rng.randrange(10**6)}."]
    boxes, left, top = [], 100, 300
    for word in words:
        if lines and left > 250:
            left, top = 100, top + 60
        boxes.append((left, top, left + LETTER * (len(word) + 1), top + 48))
        left = boxes[-1][2]
    return Page(words, boxes, [(rng.randint(1, len(words)), rng.randint(60, 400)) for _ in range(rng.randint(3, 7))])


def made_up_trials(rng, most_pages=1, lines=True):
    trials = []
    for item in rng.sample(range(1, 99), rng.randint(2, 4)):
        pages = [made_up_page(rng, lines) for _ in range(rng.randint(1, most_pages))]
        trials.append(Trial(item, rng.choice(CONDITIONS), pages, aborted=bool(trials) and rng.random() < 0.2))
    return trials


@dataclass
class Tracker:
    """Writes what an EyeLink and edf2asc would, with settings that must make no difference."""

    rng: random.Random
    lines: list = field(default_factory=lambda: ["** CONVERTED FROM s1.edf", "**", ""])
    time: int = 10_000

    def __post_init__(self):
        self.href, self.res, self.both_eyes, self.samples, self.commas = (self.rng.random() < 0.3 for _ in range(5))
        self.prescaler = self.rng.choice([1, 1, 10])

    def say(self, text, wait=1):
        self.time += wait
        self.lines.append(f"MSG\t{self.time} {text}")

    def start(self):
        self.say("RECCFG CR 1000 2 1 R", 20)
        kind, res = "HREF" if self.href else "GAZE", "\tRES" if self.res else ""
        self.lines += [f"START\t{self.time} \tRIGHT\tEVENTS", f"PRESCALER\t{self.prescaler}", "PUPIL\tAREA"]
        self.lines.append(f"EVENTS\t{kind}\tRIGHT{res}\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2")

    def stop(self):
        self.time += 5
        self.lines.append(f"END\t{self.time} \tEVENTS\tRES\t{self.number(38.5)}\t{self.number(37.5)}")

    def calibrate(self):
        self.say("!CAL ", 5000)
        self.lines += [">>>>>>> CALIBRATION (HV9,P-CR) FOR RIGHT: <<<<<<<<<", "\t  -35    14   -60     5"]
        self.say("!CAL CALIBRATION HV9 R RIGHT   GOOD ")

    def number(self, value):
        return f"{value:7.1f}".replace(".", "," if self.commas else ".")

    def fixate(self, x, y, duration):
        start, self.time = self.time + 25, self.time + 24 + duration
        self.lines.append(f"SFIX R   {start}")
        if self.samples:
            self.lines += [f"{start + n}\t{self.number(x)}\t{self.number(y)}\t 900.0\t..." for n in range(3)]
        for eye, shift in [("R", 0), ("L", 70)] if self.both_eyes else [("R", 0)]:
            values = [-2615.1, 386.9, 900] if self.href else []
            values += [(x + shift) * self.prescaler, y * self.prescaler, 900]
            values += [38.5 * self.prescaler, 37.5 * self.prescaler] if self.res else []
            self.lines.append(f"EFIX {eye}   {start}\t{self.time}\t{duration}\t" + "\t".join(map(self.number, values)))
        self.time += 2

    def look_away(self):
        """Fixations that are no reading, though they lie where the words do."""
        for _ in range(self.rng.randint(0, 2)):
            self.fixate(130, 320, 555)

    def read(self, page, may_recalibrate=True):
        for place, (position, duration) in enumerate(page.fixations):
            if place == 2 and len(page.fixations) > 4 and may_recalibrate and self.rng.random() < 0.25:
                self.stop()
                self.calibrate()
                self.start()
            left, top, right, bottom = page.boxes[position - 1]
            self.fixate((left + right) / 2, (top + bottom) / 2, duration)

    def save(self, folder):
        ending, encoding = self.rng.choice(["\n", "\r\n", "\r"]), self.rng.choice(["utf-8", "utf-8-sig", "utf-16"])
        (folder / "s1.asc").write_bytes("".join(line + ending for line in self.lines).encode(encoding))


def shapes(rng, page, first_id, separator=" "):
    """Data Viewer's areas, in any shape and any order, under any ids."""
    ids = list(range(first_id, first_id + len(page.words)))
    if rng.random() < 0.5:
        rng.shuffle(ids)
    areas = []
    for number, word, (left, top, right, bottom) in zip(ids, page.words, page.boxes, strict=True):
        shape, points = rng.choice(["RECTANGLE", "ELLIPSE", "FREEHAND"]), [left, top, right, bottom]
        if shape == "FREEHAND":
            points = [f"{left},{top}", f"{right},{top}", f"{right},{bottom}", f"{left},{bottom}"]
        areas.append(separator.join(map(str, [shape, number, *points, word])))
    return rng.sample(areas, len(areas)) if rng.random() < 0.5 else areas


def send_variables(tracker, trial):
    tracker.say(f"!V TRIAL_VAR item {trial.item}")
    tracker.say(f"!V TRIAL_VAR condition {trial.condition}")


def experiment_builder(rng, tracker, folder):
    trials = made_up_trials(rng, most_pages=2)
    (aoi := folder / "runtime" / "dataviewer" / "s1" / "aoi").mkdir(parents=True)
    for number, trial in enumerate(trials):
        tracker.say(f"TRIALID {number}", 900)
        tracker.start()
        tracker.look_away()
        first_id = 1
        for place, page in enumerate(trial.pages):
            areas, half = shapes(rng, page, first_id, "\t"), rng.choice([0, 2])
            first_id += len(areas)
            for part, lines in enumerate([areas[:half], areas[half:]] if half else [areas]):
                name = f"IA_{number}_{place}_{part}.ias"
                (aoi / name).write_text("".join(f"0 {line}\n" for line in lines), encoding="utf-8")
                tracker.say(f"-16 !V IAREA FILE ../../runtime/dataviewer/s1/aoi/{name}", 0)
            tracker.read(page)
        tracker.say("0 ENDSENTENCE")
        tracker.look_away()
        tracker.stop()
        send_variables(tracker, trial)
        tracker.say("TRIAL_RESULT -1" if trial.aborted else "TRIAL_RESULT 0")
    return trials


def pylink(rng, tracker, folder):
    """A lab's own script, which sends each thing wherever its author liked."""
    variables = rng.choice(["ahead", "opening", "before the result", "after the result", "labels"])
    areas = rng.choice(["ahead", "opening", "on time", "before the result"])
    one_recording, says_off = rng.random() < 0.3, rng.random() < 0.5
    names_trials = one_recording or "opening" in (variables, areas) or variables == "labels" or rng.random() < 0.7
    trials = made_up_trials(rng, most_pages=2 if areas == "on time" else 1)
    tracker.say("TRIAL_VAR_LABELS item condition")

    def send(trial, moment):
        if variables == moment:
            send_variables(tracker, trial)
        for area in shapes(rng, trial.pages[0], 1) if areas == moment else ():
            tracker.say(f"!V IAREA {area}")

    if one_recording:
        tracker.start()
    for number, trial in enumerate(trials):
        tracker.time += 700
        send(trial, "ahead")
        if names_trials:
            tracker.say(f"TRIALID {number}")
        send(trial, "opening")
        if variables == "labels":
            tracker.say(f"!V TRIAL_VAR_DATA {trial.item} {trial.condition.replace(' ', '^')}")
        if not one_recording:
            tracker.start()
        tracker.look_away()
        first_id = 1
        for page in trial.pages:
            tracker.say(rng.choice(["SYNCTIME", "8 SYNCTIME", "SYNCTIME 8"]), 10)
            tracker.say(" ".join(page.words))
            for area in shapes(rng, page, first_id) if areas == "on time" else ():
                tracker.say(f"!V IAREA {area}")
            first_id += len(page.words)
            tracker.read(page, may_recalibrate=names_trials and not one_recording)
            if says_off:
                tracker.say("DISPLAY OFF")
                tracker.look_away()
        if not one_recording:
            tracker.stop()
        send(trial, "before the result")
        tracker.say("TRIAL ABORTED" if trial.aborted else "TRIAL_RESULT 0")
        send(trial, "after the result")
        if one_recording:
            tracker.look_away()
    if one_recording:
        tracker.stop()
    return trials


def eyetrack(rng, tracker, folder):
    trials = made_up_trials(rng, lines=False)
    for trial in trials:
        trial.condition, [page] = str(rng.randint(1, 4)), trial.pages
        tracker.say(f"TRIALID E{trial.condition}I{trial.item}D0", 900)
        for place, letter in enumerate(" ".join(page.words)):
            left = 106 + LETTER * place
            tracker.say(f"REGION CHAR {place} 1 {letter} {left} 300 {left + LETTER} 348", rng.choice([1, 1, 1, 80]))
            tracker.say("DELAY 1 MS")
        tracker.start()
        tracker.say("GAZE TARGET ON")
        tracker.look_away()
        tracker.say("DISPLAY ON")
        tracker.say("SYNCTIME", 0)
        tracker.read(page)
        tracker.say("ENDBUTTON 7")
        tracker.stop()
        for text in ["TRIAL REPEATED"] if trial.aborted else ["DISPLAY OFF", "TRIAL_RESULT 7", "TRIAL OK"]:
            tracker.say(text)
    return trials


def opensesame(rng, tracker, folder):
    trials, logs_late = made_up_trials(rng, lines=False), rng.random() < 0.5
    for number, trial in enumerate(trials):
        trial.aborted, [page] = False, trial.pages
        tracker.time += 900
        for place, (word, box) in enumerate(zip(page.words, page.boxes, strict=True), 1):
            tracker.say(f"TRIAL {number} ITEM {trial.item} WORD {place} {word} RIGHT_BOUNDARY {box[2]}")
        tracker.start()
        tracker.say(f"start_trial {number}", 100)
        tracker.look_away()
        tracker.say("DISPLAY ON")
        tracker.read(page, may_recalibrate=False)
        tracker.say("DISPLAY OFF")
        if logs_late:
            tracker.say("stop_trial")
            tracker.stop()
        for text in (f"item {trial.item}", f"condition {trial.condition}", "canvas <object at 0x1>", "time_logger 5"):
            tracker.say(f"var {text}")
        if not logs_late:
            tracker.say("stop_trial")
            tracker.stop()
    return trials


# These seeds take each writer through all of its branches. With 17, one recording runs through all trials.
SEEDS = {experiment_builder: range(6), pylink: [*range(10), 17], eyetrack: range(4), opensesame: range(3)}


@pytest.mark.parametrize("write", SEEDS)
def test_random_experiments_read_back(tmp_path_factory, write):
    for seed in SEEDS[write]:
        check_dialect(write, seed, tmp_path_factory.mktemp("asc"))


def check_dialect(write, seed, folder):
    rng = random.Random(seed)
    tracker = Tracker(rng)
    trials = write(rng, tracker, folder)
    tracker.save(folder)
    corpus = read_corpus(folder / "s1.asc")
    found = []
    for text_id, rows in corpus.fixations.groupby("text_id", sort=False):
        first, path = rows.iloc[0], list(zip(rows["word_index"], rows["duration"], strict=True))
        words = list(corpus.texts()[text_id].words)
        found.append((first["trial_order"], int(first["item"]), str(first["condition"]), words, path))
    expected = [
        (number, trial.item, trial.condition, page.words, page.fixations)
        for number, trial in enumerate(trials, 1)
        if not trial.aborted
        for page in trial.pages
    ]
    assert found == expected, f"seed {seed}"
    assert set(corpus.fixations["pixels_per_degree"]) == {38.5}
