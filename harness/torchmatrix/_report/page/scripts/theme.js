// The theme follows the system until the reader chooses one, which the browser then keeps.

import { find } from "page/dom.js";

const KEY = "torchmatrix-theme";
const root = document.documentElement;

export function start() {
  useStorage((storage) => root.dataset.theme = storage.getItem(KEY) ?? "");
  find("theme", HTMLButtonElement).addEventListener("click", () => {
    const theme = otherTheme();
    root.dataset.theme = theme;
    useStorage((storage) => storage.setItem(KEY, theme));
  });
}

function otherTheme() {
  if (root.dataset.theme === "dark") return "light";
  if (!root.dataset.theme && matchMedia("(prefers-color-scheme: dark)").matches) return "light";
  return "dark";
}

/** @param {(storage: Storage) => void} action */
function useStorage(action) {
  try {
    action(localStorage);
  } catch {
    // A sandboxed frame has no storage. The choice then lasts until the page is closed.
  }
}
