// Drawing one trial: its fixations on its text, the key to that drawing, and the fixated word over time.

const regionColours = new Map(data.regions);
const ruler = document.createElement("canvas").getContext("2d");
const FONT = "monospace";
const LETTER_EMS = 0.61; // the width of the font's letters
const USUAL_MS = 200; // this stands in for a missing duration
const LONGEST_DRAWN_MS = 1500;
// A letter's width on the screen, in pixels: the least that a tall and a wide text are shrunk to, and the most.
const LEAST_LETTER_IF_TALL = 7.5;
const LEAST_LETTER_IF_WIDE = 5.5;
const MOST_LETTER = 15;

// The shape of a fixation. The key draws its samples with this too.
function addFixation(svg, { x, y, kind, far, showMove }, radius, letter) {
  const look = {
    fill: colours[kind],
    "fill-opacity": 0.35,
    stroke: showMove ? colours.moved : colours[kind],
    "stroke-width": showMove ? letter / 6 : letter / 9,
  };
  if (!far) return add(svg, "circle", { cx: x, cy: y, r: radius, ...look });
  const half = 1.25 * radius; // this gives the diamond the area of the circle
  return add(svg, "path", { d: `M${x - half} ${y}L${x} ${y - half}L${x + half} ${y}L${x} ${y + half}Z`, ...look });
}

function addArrow(svg, x, fromY, toY, letter) {
  const headY = toY + Math.sign(fromY - toY) * 0.55 * letter;
  const halfHead = 0.28 * letter;
  const d = `M${x} ${fromY}V${toY}L${x - halfHead} ${headY}H${x + halfHead}L${x} ${toY}`;
  add(svg, "circle", { cx: x, cy: fromY, r: letter / 4, fill: colours.moved });
  return add(svg, "path", { d, fill: colours.moved, stroke: colours.moved, "stroke-width": letter / 8 });
}

// The box around everything that is drawn, with a margin.
function boundsOf({ page, words, fixations }) {
  const xs = words.flatMap((word) => [word.left, word.right]);
  const ys = words.flatMap((word) => [word.top, word.bottom]);
  for (const fixation of fixations.filter(({ placed }) => placed)) {
    xs.push(fixation.x);
    ys.push(fixation.y, fixation.fromY);
  }
  const margin = 2.5 * page.letter;
  const x = Math.min(...xs) - margin;
  const y = Math.min(...ys) - margin;
  return { x, y, width: Math.max(...xs) + margin - x, height: Math.max(...ys) + margin - y };
}

// The drawing fills the room that there is. A text that would then be too small to read scrolls instead.
function fitScreen(layout) {
  const { letter } = layout.page;
  const { x, y, width, height } = boundsOf(layout);
  const neighbours = [...$("trial").children].filter((child) => child !== $("screen-box"));
  const freeHeight = $("trial").clientHeight - sum(neighbours.map((child) => child.getBoundingClientRect().height));
  const scaleForHeight = Math.max((freeHeight - 8) / height, LEAST_LETTER_IF_TALL / letter);
  const scaleForWidth = Math.max(($("trial").clientWidth - 24) / width, LEAST_LETTER_IF_WIDE / letter);
  const scale = Math.min(scaleForHeight, scaleForWidth, MOST_LETTER / letter);
  $("screen").setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
  $("screen").setAttribute("width", width * scale);
  $("screen").setAttribute("height", height * scale);
}

function drawWords({ page, words }) {
  const direction = page.backwards ? "rtl" : "ltr";
  ruler.font = `100px ${FONT}`;
  for (const { text, region, left, right, top, bottom, middle } of words) {
    const box = { x: left, y: top, width: right - left, height: bottom - top };
    const fill = regionColours.get(region) ?? "none";
    add($("screen"), "rect", { ...box, fill, stroke: "#ddd", "stroke-width": page.letter / 16 });
    // A word takes at most 95% of its box. The ruler measures it at a size of 100.
    const sizeThatFits = (95 * box.width) / ruler.measureText(text).width;
    const size = Math.min(page.letter / LETTER_EMS, sizeThatFits);
    const font = { "font-size": size, "font-family": FONT, fill: "#444", direction };
    add($("screen"), "text", { class: "word", x: (left + right) / 2, y: middle, ...font }, text);
  }
}

function drawSaccades(fixations, { letter, backwards }) {
  const kept = fixations.filter(({ kind }) => kind !== "removed");
  for (let place = 1; place < kept.length; place++) {
    const from = kept[place - 1];
    const to = kept[place];
    // At one height, forward saccades arch upward and regressions downward.
    const forward = backwards ? to.x < from.x : to.x > from.x;
    const depth = from.y === to.y ? Math.min(1.6 * letter, Math.abs(from.x - to.x) / 3) : 0;
    const arch = forward ? -depth : depth;
    const d = `M${from.x} ${from.y}Q${(from.x + to.x) / 2} ${(from.y + to.y) / 2 + arch} ${to.x} ${to.y}`;
    add($("screen"), "path", { d, fill: "none", stroke: colours.plain, opacity: 0.45, "stroke-width": letter / 12 });
  }
}

function drawFixation(fixation, page, isCurrent) {
  const svg = $("screen");
  const { letter } = page;
  const { x, y, fromY } = fixation;
  const ms = Math.min(fixation.cleanedMs ?? fixation.ms ?? USUAL_MS, LONGEST_DRAWN_MS);
  const radius = 0.8 * letter * Math.sqrt(ms / USUAL_MS);
  if (fixation.hasArrow) {
    const rimY = y + Math.sign(fromY - y) * Math.min(radius, Math.abs(fromY - y) / 2);
    addArrow(svg, x, fromY, rimY, letter).classList.add("move");
  }
  const shape = addFixation(svg, fixation, radius, letter);
  shape.classList.add("fixation");
  add(shape, "title", {}, describeFixation(fixation, page));
  const label = fixation.kind === "removed" ? "×" : fixation.number;
  add(svg, "text", { x, y, "font-size": 0.85 * letter, "font-weight": "bold", fill: "#111" }, label);
  if (isCurrent) {
    shape.setAttribute("stroke", "#000");
    shape.setAttribute("stroke-width", letter / 5);
    reveal($("screen-box"), shape);
  }
}

// `step` is the last fixation to draw, from 0, or null for all.
function drawScreen(layout, step) {
  const { page, fixations } = layout;
  const soFar = step === null ? fixations : fixations.slice(0, step + 1);
  const drawn = soFar.filter(({ placed }) => placed);
  fitScreen(layout);
  drawWords(layout);
  drawSaccades(drawn, page);
  // The moved ones are drawn last, so that no other fixation hides them.
  const unmoved = drawn.filter(({ showMove }) => !showMove);
  const moved = drawn.filter(({ showMove }) => showMove);
  for (const fixation of [...unmoved, ...moved]) drawFixation(fixation, page, fixation.number - 1 === step);
}

// Add an entry to the key, and return the place for its sample.
function addKeyEntry(meaning) {
  const entry = add($("key"), "span", { class: "entry" });
  const sample = add(entry, "svg", { width: 20, height: 20 });
  entry.append(meaning);
  return sample;
}

function addFixationToKey(meaning, fixation) {
  addFixation(addKeyEntry(meaning), { ...fixation, x: 10, y: 10 }, 7, 12);
}

// The key lists only what this trial's drawing has.
function drawKey({ page, fixations }) {
  for (const region of new Set(page.region)) {
    if (region === null) continue;
    add(addKeyEntry(region), "rect", { y: 2, width: 18, height: 16, fill: regionColours.get(region) });
  }
  const kinds = new Set(fixations.map(({ kind }) => kind));
  if (kinds.has("plain")) addFixationToKey("a fixation, whose area is its duration", { kind: "plain" });
  if (fixations.some(({ showMove }) => showMove)) {
    addFixationToKey("moved to another line or word", { kind: "moved", showMove: true });
  }
  if (kinds.has("doubtful")) {
    const linesWereAssigned = fixations.some(({ confidence }) => confidence !== null);
    addFixationToKey(linesWereAssigned ? "off the text, or on a doubtful line" : "off the text", { kind: "doubtful" });
  }
  if (kinds.has("removed")) addFixationToKey("removed by cleaning", { kind: "removed" });
  if (fixations.some(({ hasArrow }) => hasArrow)) addArrow(addKeyEntry("from where it was recorded"), 10, 3, 18, 10);
  const farFixation = fixations.find(({ far }) => far);
  if (farFixation) addFixationToKey("far off, drawn at the edge", farFixation);

  $("key").append(page.caption);
  const unplaced = fixations.filter(({ placed }) => !placed).length;
  if (unplaced > 0) $("key").append(` ${unplaced} fixation(s) without a position show only in the time course below.`);
}

// The fixated word over time, where jumps and rereading show at a glance.
function drawTimeline({ page, fixations }, step, onChoose) {
  const svg = $("timeline");
  const left = 70;
  const width = svg.clientWidth - 80;
  const lastWord = page.word.length;

  function rowOf(word) {
    if (word === null) return 120; // fixations off the text have a row of their own
    return 100 - (90 * (word - 1)) / Math.max(lastWord - 1, 1);
  }

  for (const word of [1, lastWord, null]) {
    const label = word === null ? "off text" : `word ${word}`;
    add(svg, "text", { x: left / 2, y: rowOf(word), "font-size": 11, fill: "#777" }, label);
    add(svg, "path", { d: `M${left} ${rowOf(word)}h${width}`, stroke: "#e4e4e4" });
  }
  const durations = fixations.map(({ ms }) => ms ?? USUAL_MS);
  const totalMs = sum(durations) || 1;
  let time = 0;
  for (const [place, fixation] of fixations.entries()) {
    const bar = add(svg, "rect", {
      class: "bar",
      x: left + (width * time) / totalMs,
      y: rowOf(fixation.word) - 3,
      width: Math.max((width * durations[place]) / totalMs - 1, 1),
      height: 6,
      fill: place === step ? "#000" : colours[fixation.kind],
    });
    add(bar, "title", {}, describeFixation(fixation, page));
    bar.onclick = () => onChoose(place);
    time += durations[place];
  }
}
