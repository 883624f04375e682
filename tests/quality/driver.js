// Acts on a page of `inspect` as a user would, and writes what it saw into the document for --dump-dom.
// The page lies in a frame, so that it can be reloaded or exchanged for another.

const frame = document.querySelector("iframe");
const seen = { errors: [] };
const one = (selector) => frame.contentDocument.querySelector(selector);
const all = (selector) => [...frame.contentDocument.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const box = (element) => element.getBoundingClientRect().toJSON();
const style = (element) => frame.contentWindow.getComputedStyle(element);

async function loaded(start) {
  await new Promise((resolve) => {
    frame.onload = resolve;
    start();
  });
  const view = frame.contentWindow;
  view.onerror = (message) => seen.errors.push(message);
  // A saved file goes to `seen.saved`, and not to the disk.
  view.HTMLAnchorElement.prototype.click = () => {};
  view.URL.createObjectURL = () => "";
  view.Blob = function (parts) {
    seen.saved = parts.join("");
  };
}
const visit = (name) => loaded(() => (frame.src = name));
const reload = () => loaded(() => frame.contentWindow.location.reload());

function press(...keys) {
  for (const key of keys) {
    const details = typeof key === "string" ? { key } : key;
    frame.contentDocument.activeElement.dispatchEvent(new KeyboardEvent("keydown", { ...details, bubbles: true }));
  }
}

function choose(selector, value) {
  one(selector).value = value;
  one(selector).dispatchEvent(new Event("change"));
}

function run(actions) {
  actions()
    .catch((error) => seen.errors.push(String(error)))
    .finally(() => (document.body.textContent = `RESULT${JSON.stringify(seen)}RESULT`));
}
