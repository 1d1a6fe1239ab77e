// Blocks of text with a button that copies them.

import { element } from "page/dom.js";

const SHOWN_FOR_MILLISECONDS = 1500;

/**
 * Make a block like those of the `command` macro in parts.html.
 * @param {string} title
 * @param {string} text
 */
export function block(title, text) {
  const button = element("button", { type: "button", class: "copy" }, "Copy");
  return element("div", { class: "block" }, element("h4", {}, title, button), element("pre", {}, text));
}

export function start() {
  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLElement) || !target.matches(".copy")) return;
    const source = target.closest(".block")?.querySelector("pre");
    if (source) copy(source, target);
  });
}

/**
 * Copy an element's text. Where the browser forbids that, as on plain HTTP, show the text and select it.
 * @param {HTMLElement} source
 * @param {HTMLElement} button
 */
export async function copy(source, button) {
  const label = button.dataset.label ??= button.textContent ?? "";
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    source.hidden = false;
    getSelection()?.selectAllChildren(source);
    button.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => button.textContent = label, SHOWN_FOR_MILLISECONDS);
}
