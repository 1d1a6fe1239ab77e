// Puts numbers into words.

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/** @param {number} value */
export function number(value) {
  return NUMBER.format(value);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  if (count === 1) return `1 ${noun}`;
  return `${number(count)} ${noun}s`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1000) return `${milliseconds} ms`;
  if (milliseconds < 120_000) return `${number(milliseconds / 1000)} s`;
  return `${number(milliseconds / 60_000)} min`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 2 ** 20) return `${number(bytes / 2 ** 10)} KiB`;
  if (bytes < 2 ** 30) return `${number(bytes / 2 ** 20)} MiB`;
  return `${number(bytes / 2 ** 30)} GiB`;
}
