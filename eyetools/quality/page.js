// The list of trials, the controls and the keys.

let listed = []; // the trials that the filters let through
let place = 0; // of the current trial in `listed`
let step = null; // the last fixation drawn, or null for all

function show(newPlace, newStep = null) {
  if (newPlace !== place) $("screen-box").scrollTo(0, 0);
  place = clamp(newPlace, 0, listed.length - 1);
  step = newStep;
  const trial = listed[place];
  const marked = trial !== undefined && isMarked(trial);
  for (const id of ["screen", "timeline", "key", "detail", "doubts", "change"]) $(id).replaceChildren();
  $("list").querySelector(".current")?.classList.remove("current");
  $("mark").textContent = marked ? "Unmark" : "Mark to exclude";
  $("screen-box").classList.toggle("marked", marked);
  $("screen-box").hidden = trial === undefined;
  if (trial === undefined) {
    $("name").textContent = "No trial fits.";
    return;
  }
  $("list").children[place].classList.add("current");
  reveal($("list"), $("list").children[place]);
  const layout = layOut(trial, $("lines").value);
  const moves = layout.fixations.filter(({ moved }) => moved).length;
  $("name").textContent = `${place + 1} of ${listed.length}: ${nameOf(trial)}.`;
  if (moves > 0) $("name").append(` ${moves} of ${layout.fixations.length} fixations were moved.`);
  $("doubts").textContent = trials.doubts[trial];
  $("detail").textContent = step === null ? "" : describeFixation(layout.fixations[step], layout.page);
  drawKey(layout);
  describeChange(trial);
  drawTimeline(layout, step, (chosen) => show(place, chosen));
  drawScreen(layout, step); // last, since it takes the room that the others leave
  drawChange(trial, layout, step);
}

function showMarks() {
  listed.forEach((trial, row) => $("list").children[row].classList.toggle("marked", isMarked(trial)));
  $("save").textContent = `Save ${marks.size} marked`;
  $("status").textContent = describeMarks();
  show(place, step);
}

function passesFilters(trial) {
  const which = $("which").value;
  const reader = $("reader").value;
  const text = $("text").value;
  if (which === "doubtful" && !trials.doubtful[trial]) return false;
  if (which === "bad-change" && !data.changes.bad[trial]) return false;
  if (which === "marked" && !isMarked(trial)) return false;
  if (reader && trials.reader_id[trial] !== reader) return false;
  return !text || trials.text_id[trial] === text;
}

// The current trial stays the current one, if the filters let it through.
function listTrials() {
  const current = listed[place];
  listed = allTrials.filter(passesFilters);
  $("list").replaceChildren();
  for (const [row, trial] of listed.entries()) {
    const entry = add($("list"), "div", {}, nameOf(trial));
    if (trials.doubtful[trial]) entry.className = "doubtful";
    entry.onclick = () => show(row);
  }
  place = Math.max(listed.indexOf(current), 0);
  step = null;
  highlightReader($("reader").value);
  showMarks();
}

function markCurrent() {
  if (listed.length > 0) toggleMark(listed[place]);
  showMarks();
}

function save() {
  saveMarks();
  showMarks();
}

// Past either end of the trial, all the fixations are drawn again.
function stepBy(change) {
  const count = trials.n_fixations[listed[place]];
  const start = change > 0 ? -1 : count;
  const next = (step ?? start) + change;
  const inTrial = next >= 0 && next < count;
  show(place, inTrial ? next : null);
}

function nextViewOfLines() {
  $("lines").selectedIndex = ($("lines").selectedIndex + 1) % $("lines").length;
  show(place, step);
}

const KEYS = new Map([
  ["arrowright", () => show(place + 1)],
  ["arrowleft", () => show(place - 1)],
  ["j", () => show(place + 1)],
  ["k", () => show(place - 1)],
  [".", () => stepBy(1)],
  [",", () => stepBy(-1)],
  ["escape", () => show(place)],
  ["m", nextViewOfLines],
  ["x", markCurrent],
  ["s", save],
]);

function keyName(event) {
  // With a keyboard in another script, such as Hebrew, the key in the same place counts.
  if (event.key.charCodeAt(0) > 127) {
    if (event.code === "Period") return ".";
    if (event.code === "Comma") return ",";
    return event.code.replace("Key", "").toLowerCase();
  }
  // Up and down are left to the menus and to scrolling, unless the list was clicked.
  if (event.target === $("list")) {
    if (event.key === "ArrowDown") return "j";
    if (event.key === "ArrowUp") return "k";
  }
  return event.key.toLowerCase();
}

// The keys act on the drawing, so it must be in sight.
function bringTrialIntoView() {
  const { top, bottom } = $("screen-box").getBoundingClientRect();
  if (top < 0 || bottom > window.innerHeight) $("controls").scrollIntoView();
}

function onKey(event) {
  const action = KEYS.get(keyName(event));
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
  if (action !== save) bringTrialIntoView();
}

// Another tab has changed something that the browser stores.
function onStorage(event) {
  if (event.key !== STORAGE_NAME) return;
  loadMarks();
  showMarks();
}

function chooseReader(id) {
  $("reader").value = id;
  listTrials();
  bringTrialIntoView();
}

function fillMenu(menu, ids) {
  for (const id of [...new Set(ids)].sort(compareIds)) add(menu, "option", { value: id }, id);
}

function setUpControls() {
  document.onkeydown = onKey;
  window.onstorage = onStorage;
  window.onresize = () => show(place, step);
  $("mark").onclick = markCurrent;
  $("save").onclick = save;
  $("lines").onchange = () => show(place, step);
  for (const id of ["which", "reader", "text"]) $(id).onchange = listTrials;
  fillMenu($("reader"), trials.reader_id);
  fillMenu($("text"), trials.text_id);
  if (data.changes) add($("which"), "option", { value: "bad-change" }, "with a bad display change");
  const linesWereAssigned = "line_confidence" in data.fixations;
  for (const element of document.querySelectorAll(".with-lines")) element.hidden = !linesWereAssigned;
}

function setUpHeading() {
  const title = `Data quality: ${data.title}`;
  document.title = title;
  $("title").textContent = title;
  $("summary").textContent = data.summary;
  $("notes").hidden = data.notes.length === 0;
  $("notes").querySelector("summary").textContent = `${data.notes.length} note(s) from reading and cleaning`;
  for (const note of data.notes) add($("notes").querySelector("ul"), "li", {}, note);
}

setUpControls();
setUpHeading();
setUpReaders(chooseReader);
loadMarks();
listTrials();
