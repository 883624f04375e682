// The page of `eyetools inspect`. Users' text enters the page only through textContent.
"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("content").textContent);
const { trials, readers, limits } = data;
const [BLUE, ORANGE, RED, GREY] = ["#0072b2", "#e69f00", "#d55e00", "#777"];
const everyTrial = trials.page.map((_, trial) => trial);
const regions = [...new Set(data.pages.flatMap((page) => page.region))].filter((name) => name !== null);
const regionColour = (name) => (name === null ? "none" : data.colours[regions.indexOf(name) % data.colours.length]);
const keyOf = (trial) => data.keys.map((name) => trials[name][trial]);
const nameOf = (trial) => keyOf(trial).map((id, place) => `${data.keys[place].replace("_id", "")} ${id}`).join(", ");

const marked = new Set(everyTrial.filter((trial) => trials.marked[trial]));
let unsaved = false;
let listed = everyTrial; // the trials that the filters let through
let place = 0; // of the current trial in `listed`
let step = null; // the last fixation drawn, or null for all

function add(parent, tag, attributes = {}, text = null) {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const element = inSvg ? document.createElementNS($("screen").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== null) element.textContent = text;
  return parent.appendChild(element);
}

// Readers

const percent = (value) => `${(100 * value).toFixed(1)}%`;
// A heading, a format, and the least distance from the median that counts as unusual; a negative one looks below it.
const COLUMNS = {
  reader_id: ["Reader", String],
  n_trials: ["Trials", String],
  n_doubtful: ["Doubtful", String, 2],
  n_fixations: ["Fixations", (value) => value.toLocaleString("en")],
  blinks: ["By a blink", percent, 0.05],
  off_text: ["Off the text", percent, 0.05],
  median_duration: ["Median ms", Math.round, 40],
  short: [`Under ${limits.short} ms`, percent, 0.03],
  long: [`Over ${limits.long} ms`, percent, 0.01],
  removed: ["Cleaned away", percent, 0.05],
  drift: ["Drift, px", (value) => value.toFixed(1), 5],
  calibration_error: ["Calibration error, °", (value) => value.toFixed(2), 0.2],
  accuracy: ["Accuracy", percent, -0.1],
};
const columns = Object.keys(COLUMNS).filter((name) => name in readers);

function median(values) {
  const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
  return sorted[(sorted.length - 1) >> 1];
}

function unusualIn(name) {
  const least = COLUMNS[name][2];
  if (!least) return () => false;
  const middle = median(readers[name]);
  const spread = 1.4826 * median(readers[name].map((value) => (value === null ? null : Math.abs(value - middle))));
  return (value) => value !== null && (value - middle) * Math.sign(least) > Math.max(3 * spread, Math.abs(least));
}

// Each reader's durations in bins of 25 ms. The last bin takes all the longer ones.
const histograms = new Map(readers.reader_id.map((reader) => [reader, new Array(33).fill(0)]));
for (const trial of everyTrial) {
  const bins = histograms.get(trials.reader_id[trial]);
  const start = trials.start[trial];
  for (const ms of data.fixations.duration?.slice(start, start + trials.n_fixations[trial]) ?? []) {
    if (ms !== null) bins[Math.min(32, Math.floor(ms / 25))] += 1;
  }
}

function showReaders(order) {
  const body = $("readers").tBodies[0];
  const unusual = columns.map(unusualIn);
  body.replaceChildren();
  for (const reader of order) {
    const row = add(body, "tr");
    columns.forEach((name, column) => {
      const value = readers[name][reader];
      add(row, "td", unusual[column](value) ? { class: "unusual" } : {}, value === null ? "" : COLUMNS[name][1](value));
    });
    const bins = histograms.get(readers.reader_id[reader]);
    const d = bins.map((count, bin) => `M${4 * bin + 2} 18v${(-18 * count) / Math.max(1, ...bins)}`).join("");
    add(add(add(row, "td"), "svg", { width: 132, height: 18 }), "path", { d, stroke: BLUE, "stroke-width": 3 });
    row.onclick = () => {
      $("reader").value = readers.reader_id[reader];
      filter();
      $("controls").scrollIntoView();
    };
  }
}

function setUpReaders() {
  const order = readers.reader_id.map((_, reader) => reader);
  const head = $("readers").tHead.rows[0];
  for (const name of columns) {
    let sign = 1;
    const compare = (a, b) => (name === "reader_id" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
    add(head, "th", {}, COLUMNS[name][0]).onclick = () => {
      sign = -sign;
      showReaders(order.sort((a, b) => sign * compare(readers[name][a], readers[name][b])));
    };
  }
  add(head, "th", {}, "Durations, 0 to 800 ms");
  showReaders(order);
}

// One trial

function fixationsOf(trial, page) {
  return Array.from({ length: trials.n_fixations[trial] }, (_, number) => {
    const get = (name) => data.fixations[name]?.[trials.start[trial] + number] ?? null;
    const [recordedY, lineY, confidence] = ["recorded_y", "line_y", "line_confidence"].map(get);
    // Without a y of its own, a fixation is drawn just above its word, to keep the word legible.
    const onLine = lineY === null ? null : lineY - 1.4 * page.letter;
    const word = get("word_index");
    const doubtful = word === null || (confidence !== null && confidence < limits.confidence);
    return {
      number: number + 1, word, recordedY, confidence,
      x: get("x"),
      y: confidence === null ? recordedY ?? onLine : onLine,
      ms: get("duration"),
      cleanedMs: get("cleaned_duration"),
      removedBy: data.steps[get("removed_by")] ?? null,
      colour: get("removed_by") >= 0 ? RED : doubtful ? ORANGE : BLUE,
    };
  });
}

function describe(fixation, page) {
  const { number, word, ms, cleanedMs, removedBy, confidence } = fixation;
  return [
    `Fixation ${number}`,
    word === null ? "off the text" : `word ${word}, “${page.word[word - 1]}”`,
    ms === null ? "no duration" : `${ms} ms`,
    cleanedMs !== null && `${cleanedMs} ms after merging`,
    confidence !== null && `line confidence ${confidence.toFixed(2)}`,
    removedBy !== null && `removed (${removedBy})`,
  ].filter(Boolean).join(" · ");
}

function drawScreen(page, fixations) {
  const svg = $("screen");
  const { letter } = page;
  const placed = fixations.filter(({ x, y }) => x !== null && y !== null);
  // The view takes in fixations near the text. One far off the screen must not shrink the text to nothing.
  const span = (lows, highs, seen) => {
    const [low, high] = [Math.min(...lows), Math.max(...highs)];
    return [Math.max(Math.min(low, ...seen), low - 8 * letter) - 2 * letter, Math.min(Math.max(high, ...seen), high + 8 * letter) + 2 * letter];
  };
  const [x0, x1] = span(page.left, page.right, placed.map(({ x }) => x));
  const [y0, y1] = span(page.top, page.bottom, placed.flatMap(({ y, recordedY }) => [y, recordedY ?? y]));
  svg.setAttribute("viewBox", `${x0} ${y0} ${Math.max(x1 - x0, 60 * letter)} ${y1 - y0}`);
  page.word.forEach((word, at) => {
    const [x, y, width, height] = [page.left[at], page.top[at], page.right[at] - page.left[at], page.bottom[at] - page.top[at]];
    add(svg, "rect", { x, y, width, height, fill: regionColour(page.region[at]), stroke: "#e4e4e4", "stroke-width": letter / 16 });
    const squeezed = (page.cells[at] - 1) * letter > width ? { textLength: width, lengthAdjust: "spacingAndGlyphs" } : {};
    add(svg, "text", { x: x + width / 2, y: y + height / 2, "font-size": letter / 0.61, "font-family": "monospace", fill: "#555", ...squeezed }, word);
  });
  const drawn = placed.filter(({ number }) => step === null || number <= step + 1);
  const thin = { fill: "none", "stroke-width": letter / 12 };
  drawn.filter(({ removedBy }) => removedBy === null).forEach((to, at, kept) => {
    const from = kept[at - 1];
    // On one line, forward saccades arch upward and regressions downward.
    const arch = from && from.y === to.y ? Math.sign(from.x - to.x) * Math.min(2.5 * letter, Math.abs(from.x - to.x) / 3) : 0;
    if (from) add(svg, "path", { d: `M${from.x} ${from.y}Q${(from.x + to.x) / 2} ${(from.y + to.y) / 2 + arch} ${to.x} ${to.y}`, stroke: BLUE, opacity: 0.55, ...thin });
  });
  for (const fixation of drawn) {
    const { x, y, recordedY, colour } = fixation;
    if (fixation.confidence !== null && recordedY !== null) {
      add(svg, "path", { d: `M${x} ${recordedY}V${y}`, stroke: GREY, "stroke-dasharray": letter / 6, ...thin });
      add(svg, "circle", { cx: x, cy: recordedY, r: letter / 6, fill: GREY });
    }
    const r = 0.85 * letter * Math.sqrt(Math.min(fixation.cleanedMs ?? fixation.ms ?? 200, 1500) / 200);
    const outline = fixation.number - 1 === step ? { stroke: "#000", "stroke-width": letter / 6 } : {};
    const circle = add(svg, "circle", { class: "fixation", cx: x, cy: y, r, fill: colour, "fill-opacity": 0.35, ...outline });
    add(circle, "title", {}, describe(fixation, page));
    add(svg, "text", { x, y, "font-size": 0.8 * letter, "font-weight": "bold", fill: "#003a5c" }, fixation.removedBy === null ? fixation.number : "×");
  }
  return fixations.length - placed.length;
}

// The fixated word over time, where jumps and rereading show at a glance. Fixations off the text have a row of their own.
function drawTimeline(page, fixations) {
  const svg = $("timeline");
  const [left, width] = [70, svg.clientWidth - 80];
  const total = fixations.reduce((sum, { ms }) => sum + (ms ?? 200), 0) || 1;
  const height = (word) => (word === null ? 120 : 100 - (90 * (word - 1)) / Math.max(page.word.length - 1, 1));
  for (const [word, label] of [[1, "word 1"], [page.word.length, `word ${page.word.length}`], [null, "off text"]]) {
    add(svg, "text", { x: left / 2, y: height(word), "font-size": 11, fill: GREY }, label);
    add(svg, "path", { d: `M${left} ${height(word)}h${width}`, stroke: "#e4e4e4" });
  }
  let time = 0;
  fixations.forEach((fixation, at) => {
    const ms = fixation.ms ?? 200;
    const box = { x: left + (width * time) / total, y: height(fixation.word) - 3, width: Math.max((width * ms) / total - 1, 1), height: 6 };
    const bar = add(svg, "rect", { ...box, fill: at === step ? "#000" : fixation.colour });
    add(bar, "title", {}, describe(fixation, page));
    bar.onclick = () => show(place, at);
    time += ms;
  });
}

function show(newPlace, newStep = null) {
  place = Math.max(0, Math.min(newPlace, listed.length - 1));
  step = newStep;
  for (const id of ["screen", "timeline", "key", "detail", "doubts"]) $(id).replaceChildren();
  $("list").querySelector(".current")?.classList.remove("current");
  const trial = listed[place];
  $("mark").textContent = marked.has(trial) ? "Unmark" : "Mark to exclude";
  $("save").textContent = `Save ${marked.size} marked`;
  $("screen").classList.toggle("marked", marked.has(trial));
  $("name").textContent = trial === undefined ? "No trial fits." : `${place + 1} of ${listed.length}: ${nameOf(trial)}.`;
  if (trial === undefined) return;
  const row = $("list").children[place];
  row.classList.add("current");
  $("list").scrollTop = Math.min(Math.max($("list").scrollTop, row.offsetTop + 60 - $("list").clientHeight), row.offsetTop - 30);
  const page = data.pages[trials.page[trial]];
  const fixations = fixationsOf(trial, page);
  const unplaced = drawScreen(page, fixations);
  drawTimeline(page, fixations);
  $("doubts").textContent = trials.doubts[trial];
  for (const name of new Set(page.region.filter((one) => one !== null))) {
    add($("key"), "span", { style: `background: ${regionColour(name)}; padding: 0 6px; margin-right: 4px` }, name);
  }
  const assigned = fixations.some(({ confidence }) => confidence !== null);
  $("key").append([
    " A circle's area is its duration.",
    assigned ? "A grey dot is the recorded position. Orange is off the text, or on a doubtful line." : "Orange is off the text.",
    data.steps.length && "Red was removed by cleaning.",
    page.caption,
    unplaced && `${unplaced} without a position show only in the time course below.`,
  ].filter(Boolean).join(" "));
  $("detail").textContent = step === null ? "" : describe(fixations[step], page);
}

// The list, and marking

function filter() {
  const wanted = { all: () => true, doubtful: (trial) => trials.doubtful[trial], marked: (trial) => marked.has(trial) };
  const fits = (id, trial) => !$(id).value || trials[`${id}_id`][trial] === $(id).value;
  listed = everyTrial.filter((trial) => wanted[$("which").value](trial) && fits("reader", trial) && fits("text", trial));
  $("list").replaceChildren();
  listed.forEach((trial, at) => {
    const classes = `${trials.doubtful[trial] ? "doubtful" : ""} ${marked.has(trial) ? "marked" : ""}`;
    add($("list"), "div", { class: classes }, nameOf(trial)).onclick = () => show(at);
  });
  document.activeElement.blur(); // or the arrow keys would go on changing the menu
  show(0);
}

function toggleMark() {
  const trial = listed[place];
  if (trial === undefined) return;
  if (!marked.delete(trial)) marked.add(trial);
  unsaved = true;
  $("list").children[place].classList.toggle("marked");
  show(place, step);
}

function save() {
  const wordings = new Map(data.wordings);
  const rowOf = (trial) => [...keyOf(trial), trials.doubts[trial], wordings.get(trials.text_id[trial])];
  const rows = [[...data.keys, "doubts", "words"], ...[...marked].map(rowOf)];
  const csv = rows.map((row) => `${row.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",")}\n`).join("");
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "excluded-trials.csv" }).click();
  unsaved = false;
}

function stepBy(change) {
  const count = trials.n_fixations[listed[place]];
  const next = (step ?? (change > 0 ? -1 : count)) + change;
  show(place, next >= 0 && next < count ? next : null);
}

const KEYS = {
  ArrowRight: () => show(place + 1), j: () => show(place + 1),
  ArrowLeft: () => show(place - 1), k: () => show(place - 1),
  ".": () => stepBy(1), ",": () => stepBy(-1), Escape: () => show(place),
  x: toggleMark, s: save,
};

document.onkeydown = (event) => {
  if (!(event.key in KEYS) || event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "SELECT") return;
  event.preventDefault();
  KEYS[event.key]();
  if (event.key !== "s") $("controls").scrollIntoView();
};
window.onbeforeunload = (event) => void (unsaved && event.preventDefault());
window.onresize = () => show(place, step);
$("mark").onclick = toggleMark;
$("save").onclick = save;
for (const id of ["which", "reader", "text"]) $(id).onchange = filter;
for (const id of ["reader", "text"]) {
  const ids = [...new Set(trials[`${id}_id`])].sort(new Intl.Collator("en", { numeric: true }).compare);
  for (const value of ids) add($(id), "option", { value }, value);
}
document.title = $("title").textContent = `Data quality: ${data.title}`;
$("summary").textContent = data.summary;
$("notes").hidden = !data.notes.length;
$("notes").firstChild.textContent = `${data.notes.length} note(s) from reading and cleaning`;
for (const text of data.notes) add($("notes").lastChild, "li", {}, text);
setUpReaders();
filter();
