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
  for (const id of ["screen", "timeline", "key", "detail", "doubts"]) $(id).replaceChildren();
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
  $("detail").textContent = step === null ? "" : describe(layout.fixations[step], layout.page);
  drawKey(layout);
  drawTimeline(layout, step, (at) => show(place, at));
  drawScreen(layout, step); // last, since it takes the room that the others leave
}

function showMarks() {
  listed.forEach((trial, at) => $("list").children[at].classList.toggle("marked", isMarked(trial)));
  $("save").textContent = `Save ${marks.size} marked`;
  $("status").textContent = describeMarks();
  show(place, step);
}

// The current trial stays the current one, if the filters let it through.
function filter() {
  const current = listed[place];
  const wanted = { all: () => true, doubtful: (trial) => trials.doubtful[trial], marked: isMarked }[$("which").value];
  const fits = (id, trial) => !$(id).value || trials[`${id}_id`][trial] === $(id).value;
  listed = everyTrial.filter((trial) => wanted(trial) && fits("reader", trial) && fits("text", trial));
  $("list").replaceChildren();
  listed.forEach((trial, at) => {
    add($("list"), "div", trials.doubtful[trial] ? { class: "doubtful" } : {}, nameOf(trial)).onclick = () => show(at);
  });
  [place, step] = [Math.max(listed.indexOf(current), 0), null];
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

function stepBy(change) {
  const count = trials.n_fixations[listed[place]];
  const start = change > 0 ? -1 : count;
  const next = (step ?? start) + change;
  show(place, next >= 0 && next < count ? next : null);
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
  if (event.key.charCodeAt(0) > 127) return { Period: ".", Comma: "," }[event.code] ?? event.code.replace("Key", "").toLowerCase();
  // Up and down are left to the menus and to scrolling, unless the list was clicked.
  const inList = event.target === $("list") ? { ArrowDown: "j", ArrowUp: "k" } : {};
  return inList[event.key] ?? event.key.toLowerCase();
}

// The keys act on the drawing, so it must be in sight.
function bringTrialIntoView() {
  const { top, bottom } = $("screen-box").getBoundingClientRect();
  if (top < 0 || bottom > window.innerHeight) $("controls").scrollIntoView();
}

document.onkeydown = (event) => {
  const action = KEYS.get(keyName(event));
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
  if (action !== save) bringTrialIntoView();
};
window.onresize = () => show(place, step);
window.onstorage = (event) => {
  if (event.key !== STORAGE_NAME) return;
  loadMarks(); // another tab has changed them
  showMarks();
};
$("mark").onclick = markCurrent;
$("save").onclick = save;
$("lines").onchange = () => show(place, step);
for (const id of ["which", "reader", "text"]) $(id).onchange = filter;
for (const id of ["reader", "text"]) {
  for (const value of [...new Set(trials[`${id}_id`])].sort(compareIds)) add($(id), "option", { value }, value);
}
for (const element of document.querySelectorAll(".with-lines")) element.hidden = !("line_confidence" in data.fixations);
document.title = $("title").textContent = `Data quality: ${data.title}`;
$("summary").textContent = data.summary;
$("notes").hidden = !data.notes.length;
$("notes").firstChild.textContent = `${data.notes.length} note(s) from reading and cleaning`;
for (const text of data.notes) add($("notes").lastChild, "li", {}, text);
setUpReaders((id) => {
  $("reader").value = id;
  filter();
  bringTrialIntoView();
});
loadMarks();
filter();
