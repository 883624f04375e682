// What all of the page's scripts share. Users' text enters the page only through textContent.
"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("content").textContent);
const { trials, readers, limits, colours } = data;
const everyTrial = trials.page.map((_, trial) => trial);
const keyOf = (trial) => data.keys.map((name) => trials[name][trial]);
const nameOf = (trial) => keyOf(trial).map((id, place) => `${data.keys[place].replace("_id", "")} ${id}`).join(", ");
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const compareIds = new Intl.Collator("en", { numeric: true }).compare;

function add(parent, tag, attributes = {}, text = null) {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const element = inSvg ? document.createElementNS($("screen").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== null) element.textContent = text;
  return parent.appendChild(element);
}

// Scroll a box no further than it takes to show an element in it. The page itself stays where it is.
function reveal(box, element) {
  const [outer, inner] = [box.getBoundingClientRect(), element.getBoundingClientRect()];
  const [top, left] = [outer.top + box.clientTop, outer.left + box.clientLeft];
  box.scrollTop += Math.min(inner.top - top, Math.max(inner.bottom - top - box.clientHeight, 0));
  box.scrollLeft += Math.min(inner.left - left, Math.max(inner.right - left - box.clientWidth, 0));
}
