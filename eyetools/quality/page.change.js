// The display change of the boundary paradigm: its verdict, the boundary, and the moment at which it began.

function addBoundary(svg, x, top, bottom, letter) {
  const look = { stroke: colours.change, "stroke-width": letter / 7, "stroke-dasharray": letter / 3 };
  add(svg, "path", { class: "boundary", d: `M${x} ${top}V${bottom}`, ...look });
}

// A triangle that points down at (x, y).
function addMoment(svg, x, y, size) {
  add(svg, "path", { class: "moment", d: `M${x} ${y}l${-size / 2} ${-size}h${size}Z`, fill: colours.change });
}

function describeChange(trial) {
  if (!data.changes) return;
  const { description, bad, boundary, moment } = data.changes;
  $("change").textContent = description[trial];
  $("change").classList.toggle("bad", bad[trial]);
  if (boundary[trial] !== null) addBoundary(addKeyEntry("the boundary"), 10, 0, 20, 12);
  if (moment[trial] !== null) addMoment(addKeyEntry("the display began to change"), 10, 15, 10);
}

// `moment` is how many fixations had passed: 4 in the saccade after the fourth, and 4.5 halfway through the fifth.
function drawChange(trial, { page, words, fixations }, step) {
  if (!data.changes) return;
  const boundary = data.changes.boundary[trial];
  const moment = data.changes.moment[trial];
  if (boundary !== null) {
    const top = Math.min(...words.map((word) => word.top));
    const bottom = Math.max(...words.map((word) => word.bottom));
    addBoundary($("screen"), boundary, top, bottom, page.letter);
  }
  if (moment === null) return;
  markTimeline(moment);
  const around = fixations.slice(Math.max(Math.ceil(moment) - 1, 0), Math.floor(moment) + 1);
  const placed = around.filter((fixation) => fixation.placed);
  const hasHappened = step === null || step >= Math.floor(moment);
  if (placed.length === 0 || !hasHappened) return;
  const mean = (axis) => sum(placed.map((fixation) => fixation[axis])) / placed.length;
  addMoment($("screen"), mean("x"), mean("y") - page.letter, page.letter);
}

function markTimeline(moment) {
  const bars = $("timeline").querySelectorAll(".bar");
  const place = Math.min(Math.floor(moment), bars.length - 1);
  const { x, y, width } = bars[place].getBBox();
  addMoment($("timeline"), x + (moment - place) * width, y - 1, 8);
}
