// One trial: its fixations on its text, the key to that drawing, and the fixated word over time.

const regionColours = new Map(data.regions);
const ruler = document.createElement("canvas").getContext("2d");
const FONT = "monospace";
const LETTER_EMS = 0.61; // the width of the font's letters
// A letter's width on the screen, in pixels: the least that a tall and a wide text are shrunk to, and the most.
const [LEAST_IF_TALL, LEAST_IF_WIDE, MOST] = [7.5, 5.5, 15];

// The trial's words and fixations where they are drawn. `view` is "moves", "assigned" or "recorded".
function layOut(trial, view) {
  const page = data.pages[trials.page[trial]];
  const fixations = Array.from({ length: trials.n_fixations[trial] }, (_, at) => {
    const get = (name) => data.fixations[name]?.[trials.start[trial] + at] ?? null;
    return {
      number: at + 1,
      word: get("word_index"),
      line: get("line"),
      tier: get("tier"),
      recordedX: get("x"),
      recordedY: get("recorded_y"),
      confidence: get("line_confidence"),
      fromLine: get("from_line"),
      fromWord: get("from_word"),
      moved: get("from_line") !== null || get("from_word") !== null,
      ms: get("duration"),
      cleanedMs: get("cleaned_duration"),
      removedBy: data.steps[get("removed_by")] ?? null,
    };
  });

  // Each line moves down to make room for the fixations that are stacked above it.
  const tierHeight = limits.tier * page.letter;
  const lines = new Map();
  let shift = 0;
  for (const [line, middle] of page.lines) {
    const room = tierHeight * fixations.reduce((most, one) => (one.line === line ? Math.max(most, one.tier) : most), 0);
    shift += room;
    lines.set(line, { room, shift, middle: middle + shift });
  }
  const words = page.word.map((text, at) => {
    const { room, shift } = lines.get(page.line[at]);
    const [top, bottom] = [page.top[at] + shift, page.bottom[at] + shift];
    return { text, region: page.region[at], left: page.left[at], right: page.right[at], top: top - room, bottom, middle: (top + bottom) / 2 };
  });

  // A fixation far off the screen is drawn at the edge, so that the text does not shrink to nothing.
  const reach = limits.reach * page.letter;
  const across = [Math.min(...page.left) - reach, Math.max(...page.right) + reach];
  const down = [Math.min(...words.map(({ top }) => top)) - reach, Math.max(...words.map(({ bottom }) => bottom)) + reach];
  for (const fixation of fixations) {
    const { recordedX, recordedY, confidence } = fixation;
    fixation.showMove = fixation.moved && view === "moves";
    fixation.kind = kindOf(fixation);
    let y = recordedY;
    if ((y === null || (confidence !== null && view !== "recorded")) && lines.has(fixation.line)) {
      y = lines.get(fixation.line).middle - page.lift - fixation.tier * tierHeight;
    }
    fixation.placed = recordedX !== null && y !== null;
    if (!fixation.placed) continue;
    [fixation.x, fixation.y] = [clamp(recordedX, ...across), clamp(y, ...down)];
    fixation.far = fixation.x !== recordedX || fixation.y !== y;
    fixation.nearY = clamp(recordedY ?? y, ...down);
    fixation.arrow = fixation.showMove && recordedY !== null;
  }
  return { page, words, fixations };
}

function kindOf({ removedBy, word, confidence, showMove }) {
  if (removedBy !== null) return "removed";
  if (word === null || (confidence !== null && confidence < limits.confidence)) return "doubtful";
  return showMove ? "moved" : "plain";
}

function describe(fixation, page) {
  const { number, word, line, ms, cleanedMs, removedBy, confidence, fromLine, fromWord, recordedX, recordedY } = fixation;
  // Unicode's isolates keep a right-to-left word and its punctuation together within this left-to-right line.
  const spelt = (index) => (page.backwards ? `\u2067${page.word[index - 1]}\u2069` : page.word[index - 1]);
  const named = (index) => (index ? `word ${index}, “${spelt(index)}”` : "off the text");
  const parts = [`Fixation ${number}`, named(word), ms === null ? "no duration" : `${ms} ms`];
  if (cleanedMs !== null) parts.push(`${cleanedMs} ms after merging`);
  if (fromLine !== null) parts.push(`moved from line ${fromLine} to line ${line}`);
  if (fromWord !== null) parts.push(`in the source: ${named(fromWord)}`);
  if (confidence !== null) parts.push(`line confidence ${confidence.toFixed(2)}`);
  if (fixation.far) parts.push(recordedY === null ? `far off, at x ${recordedX}` : `far off, at x ${recordedX}, y ${recordedY}`);
  if (removedBy !== null) parts.push(`removed (${removedBy})`);
  return parts.join(" · ");
}

// The shapes of a fixation and of a move. The key draws its samples with these too.
function addFixation(svg, { x, y, kind, far, showMove }, radius, letter) {
  const rim = showMove ? { stroke: colours.moved, "stroke-width": letter / 6 } : { stroke: colours[kind], "stroke-width": letter / 9 };
  const look = { fill: colours[kind], "fill-opacity": 0.35, ...rim };
  if (!far) return add(svg, "circle", { cx: x, cy: y, r: radius, ...look });
  const half = 1.25 * radius; // for the area of the circle
  return add(svg, "path", { d: `M${x - half} ${y}L${x} ${y - half}L${x + half} ${y}L${x} ${y + half}Z`, ...look });
}

function addArrow(svg, x, from, to, letter) {
  const [back, side] = [Math.sign(from - to) * 0.55 * letter, 0.28 * letter];
  const d = `M${x} ${from}V${to}L${x - side} ${to + back}H${x + side}L${x} ${to}`;
  add(svg, "circle", { cx: x, cy: from, r: letter / 4, fill: colours.moved });
  return add(svg, "path", { d, fill: colours.moved, stroke: colours.moved, "stroke-width": letter / 8 });
}

// The drawing fills the room that there is. A text that would then be too small to read scrolls instead.
function fitScreen({ page, words, fixations }) {
  const { letter } = page;
  const placed = fixations.filter((one) => one.placed);
  const xs = [...words.flatMap(({ left, right }) => [left, right]), ...placed.map(({ x }) => x)];
  const ys = [...words.flatMap(({ top, bottom }) => [top, bottom]), ...placed.flatMap(({ y, nearY }) => [y, nearY])];
  const [x0, y0] = [Math.min(...xs) - 2.5 * letter, Math.min(...ys) - 2.5 * letter];
  const [width, height] = [Math.max(...xs) + 2.5 * letter - x0, Math.max(...ys) + 2.5 * letter - y0];
  const others = [...$("trial").children].filter((child) => child !== $("screen-box"));
  const heightLeft = $("trial").clientHeight - others.reduce((sum, child) => sum + child.getBoundingClientRect().height, 0);
  const byHeight = Math.max((heightLeft - 8) / height, LEAST_IF_TALL / letter);
  const byWidth = Math.max(($("trial").clientWidth - 24) / width, LEAST_IF_WIDE / letter);
  const scale = Math.min(byHeight, byWidth, MOST / letter);
  $("screen").setAttribute("viewBox", `${x0} ${y0} ${width} ${height}`);
  $("screen").setAttribute("width", width * scale);
  $("screen").setAttribute("height", height * scale);
}

function drawWords({ page, words }) {
  const direction = page.backwards ? "rtl" : "ltr";
  ruler.font = `100px ${FONT}`;
  for (const { text, region, left, right, top, bottom, middle } of words) {
    const box = { x: left, y: top, width: right - left, height: bottom - top };
    add($("screen"), "rect", { ...box, fill: regionColours.get(region) ?? "none", stroke: "#ddd", "stroke-width": page.letter / 16 });
    const size = Math.min(page.letter / LETTER_EMS, (95 * box.width) / ruler.measureText(text).width);
    const font = { "font-size": size, "font-family": FONT, fill: "#444", direction };
    add($("screen"), "text", { class: "word", x: (left + right) / 2, y: middle, ...font }, text);
  }
}

function drawSaccades(fixations, { letter, backwards }) {
  const kept = fixations.filter(({ kind }) => kind !== "removed");
  for (let at = 1; at < kept.length; at++) {
    const [from, to] = [kept[at - 1], kept[at]];
    // At one height, forward saccades arch upward and regressions downward.
    const forward = backwards ? to.x < from.x : to.x > from.x;
    const depth = from.y === to.y ? Math.min(1.6 * letter, Math.abs(from.x - to.x) / 3) : 0;
    const arch = forward ? -depth : depth;
    const d = `M${from.x} ${from.y}Q${(from.x + to.x) / 2} ${(from.y + to.y) / 2 + arch} ${to.x} ${to.y}`;
    add($("screen"), "path", { d, fill: "none", stroke: colours.plain, opacity: 0.45, "stroke-width": letter / 12 });
  }
}

// `step` is the last fixation to draw, from 0, or null for all.
function drawScreen(layout, step) {
  const { page, fixations } = layout;
  const [svg, { letter }] = [$("screen"), page];
  const drawn = fixations.filter(({ placed, number }) => placed && (step === null || number <= step + 1));
  fitScreen(layout);
  drawWords(layout);
  drawSaccades(drawn, page);
  // The moved ones are drawn last, so that no other fixation hides them.
  for (const fixation of [...drawn.filter((one) => !one.showMove), ...drawn.filter((one) => one.showMove)]) {
    const { x, y, nearY, number } = fixation;
    const radius = 0.8 * letter * Math.sqrt(Math.min(fixation.cleanedMs ?? fixation.ms ?? 200, 1500) / 200);
    if (fixation.arrow) {
      const rim = y + Math.sign(nearY - y) * Math.min(radius, Math.abs(nearY - y) / 2);
      addArrow(svg, x, nearY, rim, letter).classList.add("move");
    }
    const shape = addFixation(svg, fixation, radius, letter);
    shape.classList.add("fixation");
    add(shape, "title", {}, describe(fixation, page));
    add(svg, "text", { x, y, "font-size": 0.85 * letter, "font-weight": "bold", fill: "#111" }, fixation.kind === "removed" ? "×" : number);
    if (number - 1 === step) {
      shape.setAttribute("stroke", "#000");
      shape.setAttribute("stroke-width", letter / 5);
      reveal($("screen-box"), shape);
    }
  }
}

// The key lists only what this trial's drawing has.
function drawKey({ page, fixations }) {
  const entry = (text) => {
    const span = add($("key"), "span", { class: "entry" });
    const svg = add(span, "svg", { width: 20, height: 20 });
    span.append(text);
    return svg;
  };
  for (const name of new Set(page.region.filter((one) => one !== null))) {
    add(entry(name), "rect", { y: 2, width: 18, height: 16, fill: regionColours.get(name) });
  }
  const assigned = fixations.some(({ confidence }) => confidence !== null);
  const meanings = {
    plain: "a fixation, whose area is its duration",
    moved: "moved to another line or word",
    doubtful: assigned ? "off the text, or on a doubtful line" : "off the text",
    removed: "removed by cleaning",
  };
  for (const [kind, meaning] of Object.entries(meanings)) {
    const showMove = kind === "moved";
    const present = fixations.some((one) => (showMove ? one.showMove : one.kind === kind));
    if (present) addFixation(entry(meaning), { x: 10, y: 10, kind, showMove }, 7, 12);
  }
  if (fixations.some(({ arrow }) => arrow)) addArrow(entry("from where it was recorded"), 10, 3, 18, 10);
  const far = fixations.find((one) => one.far);
  if (far) addFixation(entry("far off, drawn at the edge"), { ...far, x: 10, y: 10 }, 7, 12);
  const unplaced = fixations.filter(({ placed }) => !placed).length;
  $("key").append(page.caption);
  if (unplaced > 0) $("key").append(` ${unplaced} fixation(s) without a position show only in the time course below.`);
}

// The fixated word over time, where jumps and rereading show at a glance. Fixations off the text have a row of their own.
function drawTimeline({ page, fixations }, step, onChoose) {
  const svg = $("timeline");
  const [left, width] = [70, svg.clientWidth - 80];
  const total = fixations.reduce((sum, { ms }) => sum + (ms ?? 200), 0) || 1;
  const height = (word) => (word === null ? 120 : 100 - (90 * (word - 1)) / Math.max(page.word.length - 1, 1));
  for (const [word, label] of [[1, "word 1"], [page.word.length, `word ${page.word.length}`], [null, "off text"]]) {
    add(svg, "text", { x: left / 2, y: height(word), "font-size": 11, fill: "#777" }, label);
    add(svg, "path", { d: `M${left} ${height(word)}h${width}`, stroke: "#e4e4e4" });
  }
  let time = 0;
  fixations.forEach((fixation, at) => {
    const ms = fixation.ms ?? 200;
    const box = { x: left + (width * time) / total, y: height(fixation.word) - 3, width: Math.max((width * ms) / total - 1, 1), height: 6 };
    const bar = add(svg, "rect", { ...box, fill: at === step ? "#000" : colours[fixation.kind] });
    add(bar, "title", {}, describe(fixation, page));
    bar.onclick = () => onChoose(at);
    time += ms;
  });
}
