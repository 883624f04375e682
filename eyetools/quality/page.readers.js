// The table of readers.

const percent = (value) => `${(100 * value).toFixed(1)}%`;
const COLUMNS = {
  reader_id: { heading: "Reader", format: String },
  n_trials: { heading: "Trials", format: String },
  n_doubtful: { heading: "Doubtful", format: String },
  n_fixations: { heading: "Fixations", format: (value) => value.toLocaleString("en") },
  blinks: { heading: "By a blink", format: percent },
  off_text: { heading: "Off the text", format: percent },
  median_duration: { heading: "Median ms", format: Math.round },
  short: { heading: `Under ${limits.short} ms`, format: percent },
  long: { heading: `Over ${limits.long} ms`, format: percent },
  removed: { heading: "Cleaned away", format: percent },
  drift: { heading: "Drift, px", format: (value) => value.toFixed(1) },
  calibration_error: { heading: "Calibration error, °", format: (value) => value.toFixed(2) },
  accuracy: { heading: "Accuracy", format: percent },
  bad_changes: { heading: "Bad changes", format: percent },
  change_delay: { heading: "Change delay, ms", format: String },
};
const BIN_MS = 25;
const BIN_COUNT = 33; // the last bin takes all the longer durations
const BIN_PIXELS = 4;
const HISTOGRAM_HEIGHT = 18;
const readerRows = []; // in the order of `readers`, however the table is sorted

// The counts of durations in each bin, by reader_id.
function durationHistograms() {
  const histograms = new Map(readers.reader_id.map((id) => [id, new Array(BIN_COUNT).fill(0)]));
  const durations = data.fixations.duration ?? [];
  for (const trial of allTrials) {
    const counts = histograms.get(trials.reader_id[trial]);
    const start = trials.start[trial];
    for (const ms of durations.slice(start, start + trials.n_fixations[trial])) {
      if (ms !== null) counts[Math.min(BIN_COUNT - 1, Math.floor(ms / BIN_MS))] += 1;
    }
  }
  return histograms;
}

function drawHistogram(cell, counts) {
  const highest = Math.max(1, ...counts);
  const bars = counts.map((count, bin) => {
    const x = BIN_PIXELS * (bin + 0.5);
    return `M${x} ${HISTOGRAM_HEIGHT}v${(-HISTOGRAM_HEIGHT * count) / highest}`;
  });
  const svg = add(cell, "svg", { width: BIN_COUNT * BIN_PIXELS, height: HISTOGRAM_HEIGHT });
  add(svg, "path", { d: bars.join(""), stroke: colours.plain, "stroke-width": BIN_PIXELS - 1 });
}

// The first click sorts ids upward and figures downward. Empty cells always come last.
function sortReaders(column, heading) {
  const orderBefore = heading.getAttribute("aria-sort");
  const ascending = orderBefore === null ? column === "reader_id" : orderBefore === "descending";
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const values = readers[column];
  const compare = column === "reader_id" ? compareIds : (a, b) => a - b;
  const direction = ascending ? 1 : -1;
  const filled = [...values.keys()].filter((reader) => values[reader] !== null);
  const empty = [...values.keys()].filter((reader) => values[reader] === null);
  filled.sort((a, b) => direction * compare(values[a], values[b]));

  const { scrollTop } = $("reader-box");
  for (const reader of [...filled, ...empty]) $("readers").tBodies[0].append(readerRows[reader]);
  $("reader-box").scrollTop = scrollTop;
}

function highlightReader(id) {
  readerRows.forEach((row, reader) => row.classList.toggle("current", readers.reader_id[reader] === id));
}

function setUpReaders(onChoose) {
  const columns = Object.keys(COLUMNS).filter((column) => column in readers);
  const headings = $("readers").tHead.rows[0];
  for (const column of columns) {
    const heading = add(headings, "th", {}, COLUMNS[column].heading);
    heading.onclick = () => sortReaders(column, heading);
  }
  add(headings, "th", {}, "Durations, 0 to 800 ms");

  const histograms = durationHistograms();
  for (const [reader, id] of readers.reader_id.entries()) {
    const row = add($("readers").tBodies[0], "tr");
    for (const column of columns) {
      const value = readers[column][reader];
      const cell = add(row, "td", {}, value === null ? "" : COLUMNS[column].format(value));
      if (data.unusual[column]?.[reader]) cell.className = "unusual";
    }
    drawHistogram(add(row, "td"), histograms.get(id));
    row.onclick = () => onChoose(id);
    readerRows.push(row);
  }
}
