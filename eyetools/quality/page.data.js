// What all of the page's scripts share. Users' text enters the page only through textContent.
"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("content").textContent);
// A table is an array for each column. A trial or a reader is a place in those arrays.
const { trials, readers, limits, colours } = data;
const allTrials = [...trials.page.keys()];

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const compareIds = new Intl.Collator("en", { numeric: true }).compare;

function idsOf(trial) {
  return data.keys.map((key) => trials[key][trial]);
}

// As in "reader s01, text 12".
function nameOf(trial) {
  const parts = data.keys.map((key) => `${key.replace("_id", "")} ${trials[key][trial]}`);
  return parts.join(", ");
}

// Append a new element to a parent, and return it.
function add(parent, tag, attributes = {}, text = null) {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const element = inSvg ? document.createElementNS($("screen").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== null) element.textContent = text;
  return parent.appendChild(element);
}

// Scroll a box no further than it takes to show an element in it. The page itself stays where it is.
function reveal(box, element) {
  const outer = box.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  const top = outer.top + box.clientTop;
  const left = outer.left + box.clientLeft;
  const hiddenBelow = Math.max(inner.bottom - top - box.clientHeight, 0);
  const hiddenToTheRight = Math.max(inner.right - left - box.clientWidth, 0);
  box.scrollTop += Math.min(inner.top - top, hiddenBelow);
  box.scrollLeft += Math.min(inner.left - left, hiddenToTheRight);
}
