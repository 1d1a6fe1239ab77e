// Builds elements. Whatever comes from a test run enters the page as a text node, and never as markup.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/**
 * Return the element of an id, which must be of the given class.
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const node = document.getElementById(id);
  if (!(node instanceof kind)) throw new Error(`The page has no ${kind.name} called ${id}.`);
  return node;
}

/**
 * Make a paragraph in which what stands between backticks is code.
 * @param {string} sentence
 */
export function prose(sentence) {
  const paragraph = element("p");
  sentence.split(/`([^`\n]+)`/).forEach((text, index) => {
    if (index % 2 === 1) paragraph.append(element("code", {}, text));
    else paragraph.append(text);
  });
  return paragraph;
}

/**
 * Make a table whose first column names the lines.
 * @param {string[]} titles
 * @param {Child[][]} lines
 */
export function table(titles, lines) {
  const heading = element("tr", {}, ...titles.map((title) => element("th", { scope: "col" }, title)));
  const body = element("tbody");
  for (const [name, ...values] of lines) {
    const cells = values.map((value) => element("td", {}, value));
    body.append(element("tr", {}, element("th", { scope: "row" }, name), ...cells));
  }
  return element("div", { class: "scroll" }, element("table", {}, element("thead", {}, heading), body));
}
