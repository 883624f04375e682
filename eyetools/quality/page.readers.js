// The table of readers.

const percent = (value) => `${(100 * value).toFixed(1)}%`;
// Each column's heading and format.
const COLUMNS = {
  reader_id: ["Reader", String],
  n_trials: ["Trials", String],
  n_doubtful: ["Doubtful", String],
  n_fixations: ["Fixations", (value) => value.toLocaleString("en")],
  blinks: ["By a blink", percent],
  off_text: ["Off the text", percent],
  median_duration: ["Median ms", Math.round],
  short: [`Under ${limits.short} ms`, percent],
  long: [`Over ${limits.long} ms`, percent],
  removed: ["Cleaned away", percent],
  drift: ["Drift, px", (value) => value.toFixed(1)],
  calibration_error: ["Calibration error, °", (value) => value.toFixed(2)],
  accuracy: ["Accuracy", percent],
};
const readerRows = []; // in the order of `readers`, however the table is sorted

// Each reader's durations in bins of 25 ms. The last bin takes all the longer ones.
function histograms() {
  const byReader = new Map(readers.reader_id.map((reader) => [reader, new Array(33).fill(0)]));
  for (const trial of everyTrial) {
    const bins = byReader.get(trials.reader_id[trial]);
    const start = trials.start[trial];
    for (const ms of data.fixations.duration?.slice(start, start + trials.n_fixations[trial]) ?? []) {
      if (ms !== null) bins[Math.min(32, Math.floor(ms / 25))] += 1;
    }
  }
  return byReader;
}

// The first click sorts ids upward and figures downward. Empty cells always come last.
function sortReaders(name, heading) {
  const before = heading.getAttribute("aria-sort");
  const ascending = before === null ? name === "reader_id" : before === "descending";
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const values = readers[name];
  const compare = name === "reader_id" ? compareIds : (a, b) => a - b;
  const everyReader = [...values.keys()];
  const known = everyReader.filter((reader) => values[reader] !== null);
  known.sort((a, b) => (ascending ? compare(values[a], values[b]) : compare(values[b], values[a])));
  const order = [...known, ...everyReader.filter((reader) => values[reader] === null)];
  const { scrollTop } = $("reader-box");
  $("readers").tBodies[0].append(...order.map((reader) => readerRows[reader]));
  $("reader-box").scrollTop = scrollTop;
}

function highlightReader(id) {
  readerRows.forEach((row, reader) => row.classList.toggle("current", readers.reader_id[reader] === id));
}

function setUpReaders(onChoose) {
  const columns = Object.keys(COLUMNS).filter((name) => name in readers);
  const head = $("readers").tHead.rows[0];
  for (const name of columns) {
    const heading = add(head, "th", {}, COLUMNS[name][0]);
    heading.onclick = () => sortReaders(name, heading);
  }
  add(head, "th", {}, "Durations, 0 to 800 ms");
  const durations = histograms();
  readers.reader_id.forEach((id, reader) => {
    const row = add($("readers").tBodies[0], "tr");
    for (const name of columns) {
      const value = readers[name][reader];
      const cell = add(row, "td", {}, value === null ? "" : COLUMNS[name][1](value));
      if (data.unusual[name]?.[reader]) cell.className = "unusual";
    }
    const bins = durations.get(id);
    const d = bins.map((count, bin) => `M${4 * bin + 2} 18v${(-18 * count) / Math.max(1, ...bins)}`).join("");
    add(add(add(row, "td"), "svg", { width: 132, height: 18 }), "path", { d, stroke: colours.plain, "stroke-width": 3 });
    row.onclick = () => onChoose(id);
    readerRows.push(row);
  });
}
