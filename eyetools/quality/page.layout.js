// Where one trial's words and fixations are drawn, and what is said about each fixation.

// `view` is "moves", "assigned" or "recorded".
function layOut(trial, view) {
  const page = data.pages[trials.page[trial]];
  const fixations = Array.from({ length: trials.n_fixations[trial] }, (_, place) => readFixation(trial, place));
  const lines = spreadLines(page, fixations);
  const words = page.word.map((_, place) => placeWord(page, place, lines));

  // A fixation far off the screen is drawn at the edge, so that the text does not shrink to nothing.
  const reach = limits.reach * page.letter;
  const edges = {
    left: Math.min(...page.left) - reach,
    right: Math.max(...page.right) + reach,
    top: Math.min(...words.map((word) => word.top)) - reach,
    bottom: Math.max(...words.map((word) => word.bottom)) + reach,
  };
  for (const fixation of fixations) {
    fixation.showMove = fixation.moved && view === "moves";
    fixation.kind = kindOf(fixation);
    placeFixation(fixation, heightOf(fixation, page, lines, view), edges);
  }
  return { page, words, fixations };
}

function readFixation(trial, place) {
  // A column that would be empty is left out of the page.
  const get = (column) => data.fixations[column]?.[trials.start[trial] + place] ?? null;
  return {
    number: place + 1,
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
}

const tierHeight = (page) => limits.tier * page.letter;

// Each line moves down to make room for the fixations that are stacked above it.
function spreadLines(page, fixations) {
  const highestTiers = new Map();
  for (const { line, tier } of fixations) highestTiers.set(line, Math.max(highestTiers.get(line) ?? 0, tier));
  const lines = new Map();
  let shift = 0;
  for (const [line, middle] of page.lines) {
    const room = tierHeight(page) * (highestTiers.get(line) ?? 0);
    shift += room;
    lines.set(line, { room, shift, middle: middle + shift });
  }
  return lines;
}

function placeWord(page, place, lines) {
  const { room, shift } = lines.get(page.line[place]);
  const top = page.top[place] + shift;
  const bottom = page.bottom[place] + shift;
  return {
    text: page.word[place],
    region: page.region[place],
    left: page.left[place],
    right: page.right[place],
    top: top - room,
    bottom,
    middle: (top + bottom) / 2,
  };
}

// A fixation is drawn at its own y, unless it has none or is shown on the line that it was assigned to.
function heightOf({ recordedY, confidence, line, tier }, page, lines, view) {
  const shownAsAssigned = confidence !== null && view !== "recorded";
  if (lines.has(line) && (recordedY === null || shownAsAssigned)) {
    return lines.get(line).middle - page.lift - tier * tierHeight(page);
  }
  return recordedY;
}

function placeFixation(fixation, y, edges) {
  const { recordedX, recordedY } = fixation;
  fixation.placed = recordedX !== null && y !== null;
  if (!fixation.placed) return;
  fixation.x = clamp(recordedX, edges.left, edges.right);
  fixation.y = clamp(y, edges.top, edges.bottom);
  fixation.far = fixation.x !== recordedX || fixation.y !== y;
  fixation.fromY = clamp(recordedY ?? y, edges.top, edges.bottom);
  fixation.hasArrow = fixation.showMove && recordedY !== null;
}

function kindOf({ removedBy, word, confidence, showMove }) {
  if (removedBy !== null) return "removed";
  if (word === null || (confidence !== null && confidence < limits.confidence)) return "doubtful";
  return showMove ? "moved" : "plain";
}

function describeWord(wordIndex, page) {
  if (!wordIndex) return "off the text";
  const word = page.word[wordIndex - 1];
  // Unicode's isolates keep a right-to-left word and its punctuation together within this left-to-right line.
  const isolated = page.backwards ? `\u2067${word}\u2069` : word;
  return `word ${wordIndex}, “${isolated}”`;
}

function describeFixation(fixation, page) {
  const { number, word, line, ms, cleanedMs, removedBy, confidence, fromLine, fromWord } = fixation;
  const parts = [`Fixation ${number}`, describeWord(word, page)];
  parts.push(ms === null ? "no duration" : `${ms} ms`);
  if (cleanedMs !== null) parts.push(`${cleanedMs} ms after merging`);
  if (fromLine !== null) parts.push(`moved from line ${fromLine} to line ${line}`);
  if (fromWord !== null) parts.push(`in the source: ${describeWord(fromWord, page)}`);
  if (confidence !== null) parts.push(`line confidence ${confidence.toFixed(2)}`);
  if (fixation.far) {
    let position = `x ${fixation.recordedX}`;
    if (fixation.recordedY !== null) position += `, y ${fixation.recordedY}`;
    parts.push(`far off, at ${position}`);
  }
  if (removedBy !== null) parts.push(`removed (${removedBy})`);
  return parts.join(" · ");
}
