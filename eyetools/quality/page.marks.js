// The trials that are marked for exclusion: keeping them over a reload, and saving them as a file.

// Local pages share one storage, so the name holds a digest of this study's data.
const STORAGE_NAME = `eyetools marks ${data.study}`;
const wordings = new Map(data.wordings);
const markName = (ids) => JSON.stringify(ids);

// Each mark is a row of the saved file. That of a trial which was left out of this page is kept too.
let marks = new Map();
let inStorage = true; // false once the browser has refused to store the marks
let unsaved = false;

const isMarked = (trial) => marks.has(markName(keyOf(trial)));

// Where storage is blocked or full, the tab's history holds the marks. That lasts over a reload, but no longer.
function storeMarks() {
  const rows = [...marks.values()];
  try {
    localStorage.setItem(STORAGE_NAME, JSON.stringify(rows));
    inStorage = true;
  } catch {
    inStorage = false;
  }
  history.replaceState(inStorage ? null : { name: STORAGE_NAME, rows, unsaved }, "");
}

function storedRows() {
  if (history.state?.name === STORAGE_NAME) {
    [inStorage, unsaved] = [false, history.state.unsaved];
    return history.state.rows;
  }
  try {
    return JSON.parse(localStorage.getItem(STORAGE_NAME));
  } catch {
    inStorage = false;
    return null;
  }
}

function loadMarks() {
  const given = data.listed.map((trial) => [...data.keys.map((name) => trial[name]), "", trial.words]);
  marks = new Map((storedRows() ?? given).map((row) => [markName(row.slice(0, data.keys.length)), row]));
  for (const trial of everyTrial.filter(isMarked)) setMark(trial);
}

function setMark(trial) {
  marks.set(markName(keyOf(trial)), [...keyOf(trial), trials.doubts[trial], wordings.get(trials.text_id[trial])]);
}

function toggleMark(trial) {
  if (!marks.delete(markName(keyOf(trial)))) setMark(trial);
  unsaved = true;
  storeMarks();
}

function saveMarks() {
  const rows = [[...data.keys, "doubts", "words"], ...marks.values()];
  const csv = rows.map((row) => `${row.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",")}\n`).join("");
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "excluded-trials.csv" }).click();
  unsaved = false;
  storeMarks();
}

function describeMarks() {
  const absent = marks.size - everyTrial.filter(isMarked).length;
  const sentences = [];
  if (absent > 0) sentences.push(`${absent} marked trial(s) were left out of this page, and are saved too.`);
  if (!inStorage && unsaved) sentences.push("This browser will not keep the marks once the tab is closed. Save them first.");
  return sentences.join(" ");
}

window.addEventListener("beforeunload", (event) => {
  if (unsaved && !inStorage) event.preventDefault();
});
