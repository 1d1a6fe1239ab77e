// The page's whole state is in its address. Controls change the address, and the views follow it.

const BLANK = {
  view: "",
  q: "",
  show: "",
  where: "",
  verdict: "",
  cause: "",
  order: "",
  /** "all" or "none". If it is empty, the grid chooses what to fold. */
  fold: "",
  /** The groups that are folded otherwise, one on each line. */
  toggled: "",
  /** The open cell. A column with no test is that column's own panel. */
  test: "",
  column: "",
  /** The compared columns, and a pair of their outcomes, such as "passed,failed". */
  first: "",
  second: "",
  pair: "",
};

/** @typedef {typeof BLANK} Address */

/** @returns {Address} */
export function read() {
  return { ...BLANK, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

/**
 * Return the link to a view that has only these parts.
 * @param {Partial<Address>} parts
 */
export function link(parts) {
  const filled = Object.entries(parts).filter(([, value]) => value);
  return `#${new URLSearchParams(filled)}`;
}

/**
 * Return the link to the present view with some parts changed.
 * @param {Partial<Address>} changes
 */
export function linkWith(changes) {
  return link({ ...read(), ...changes });
}

/**
 * Go to a changed view, from which Back returns.
 * @param {Partial<Address>} changes
 */
export function go(changes) {
  history.pushState(null, "", linkWith(changes));
  dispatchEvent(new Event("hashchange"));
}

/**
 * Change the view without a step for Back, as for each further letter of a search.
 * @param {Partial<Address>} changes
 */
export function amend(changes) {
  history.replaceState(null, "", linkWith(changes));
  dispatchEvent(new Event("hashchange"));
}
