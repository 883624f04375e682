// The trials that are marked for exclusion: keeping them over a reload, and saving them as a file.

// Local pages share one storage, so the name holds a digest of this study's data.
const STORAGE_NAME = `eyetools marks ${data.study}`;
const wordings = new Map(data.wordings);
const markName = (ids) => JSON.stringify(ids);

// Each mark is a row of the saved file. That of a trial which was left out of this page is kept too.
let marks = new Map();
let inStorage = true; // false once the browser has refused to store the marks
let unsaved = false;

const isMarked = (trial) => marks.has(markName(idsOf(trial)));

// Where storage is blocked or full, the tab's history holds the marks. That lasts over a reload, but no longer.
function storeMarks() {
  const rows = [...marks.values()];
  try {
    localStorage.setItem(STORAGE_NAME, JSON.stringify(rows));
    inStorage = true;
  } catch {
    inStorage = false;
  }
  const state = inStorage ? null : { name: STORAGE_NAME, rows, unsaved };
  history.replaceState(state, "");
}

function storedRows() {
  if (history.state?.name === STORAGE_NAME) {
    inStorage = false;
    unsaved = history.state.unsaved;
    return history.state.rows;
  }
  try {
    return JSON.parse(localStorage.getItem(STORAGE_NAME));
  } catch {
    inStorage = false;
    return null;
  }
}

// The trials of `exclude_trials`, as rows of the saved file: their ids, their doubts and their words.
function givenRows() {
  return data.listed.map((trial) => {
    const ids = data.keys.map((key) => trial[key]);
    return [...ids, "", trial.words];
  });
}

function loadMarks() {
  marks = new Map();
  for (const row of storedRows() ?? givenRows()) {
    const ids = row.slice(0, data.keys.length);
    marks.set(markName(ids), row);
  }
  // A trial's doubts depend on the options, so they are taken from this page.
  for (const trial of allTrials.filter(isMarked)) setMark(trial);
}

function setMark(trial) {
  const ids = idsOf(trial);
  marks.set(markName(ids), [...ids, trials.doubts[trial], wordings.get(trials.text_id[trial])]);
}

function toggleMark(trial) {
  if (isMarked(trial)) {
    marks.delete(markName(idsOf(trial)));
  } else {
    setMark(trial);
  }
  unsaved = true;
  storeMarks();
}

function csvLine(row) {
  const quoted = row.map((cell) => `"${cell.replaceAll('"', '""')}"`);
  return `${quoted.join(",")}\n`;
}

function saveMarks() {
  const header = [...data.keys, "doubts", "words"];
  const csv = [header, ...marks.values()].map(csvLine).join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  link.download = "excluded-trials.csv";
  link.click();
  unsaved = false;
  storeMarks();
}

function describeMarks() {
  const absent = marks.size - allTrials.filter(isMarked).length;
  const sentences = [];
  if (absent > 0) sentences.push(`${absent} marked trial(s) were left out of this page, and are saved too.`);
  if (!inStorage && unsaved) {
    sentences.push("This browser will not keep the marks once the tab is closed. Save them first.");
  }
  return sentences.join(" ");
}

window.addEventListener("beforeunload", (event) => {
  if (unsaved && !inStorage) event.preventDefault();
});
