"use strict";
// All that comes from a test run is put on the page through textContent, never as markup.
const PAGE_SIZE = 200;
const byId = (id) => document.getElementById(id);

function element(tag, text, className) {
  const node = document.createElement(tag);
  if (text) node.textContent = text;
  if (className) node.className = className;
  return node;
}

async function loadData() {
  const holder = byId("data");
  if (holder.type === "application/json") return JSON.parse(holder.textContent);
  const text = atob(holder.textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);
const shellQuote = (text) => `'${text.replaceAll("'", `'"'"'`)}'`;

function showDetail(data, row, index) {
  const column = data.columns[index];
  const test = data.realIds[row]?.[index] ?? data.ids[row];
  const [message, details, output, script, note, link] = (data.cells[`${row},${index}`] ?? []).map((n) => data.texts[n]);
  const verdict = data.verdicts[data.verdictOf[row]];
  const body = byId("detail-body");
  byId("detail-title").textContent = test;
  const outcome = data.outcomeNames[column.outcomes[row]];
  body.replaceChildren(element("p", `${outcome} on ${column.id}, in ${duration(column.milliseconds[row])}`));
  if (verdict) body.append(element("p", `Verdict: ${verdict.text}`));
  if (note) body.append(element("p", data.knownOutcomes.includes(outcome) ? `Known failure: ${note}` : note));
  if (/^https?:\/\//.test(link)) body.append(Object.assign(element("a", link), { href: link, rel: "noreferrer" }));
  const only = data.rowsWithoutATest.includes(test) ? "" : ` --only=${shellQuote(test)}`;
  const sections = [
    ["Message", message],
    ["Run it again", column.rerun && column.rerun[0] + only + column.rerun[1]],
    ["To settle the verdict", verdict?.next_run],
    ["Traceback", details],
    ["Output", output],
    ["Standalone script", script],
  ];
  for (const [title, text] of sections.filter(([, text]) => text)) {
    const heading = element("h3", title);
    const block = element("pre", text);
    const copy = heading.appendChild(element("button", "Copy"));
    copy.onclick = () => {
      getSelection().selectAllChildren(block);
      navigator.clipboard?.writeText(text).then(() => (copy.textContent = "Copied"), () => {});
    };
    body.append(heading, block);
  }
  byId("detail").showModal();
}

function drawRow(data, row) {
  const line = element("tr");
  line.append(Object.assign(element("th", data.ids[row]), { scope: "row" }));
  data.columns.forEach((column, index) => {
    const code = column.outcomes[row];
    const cell = line.appendChild(element("td", "", column.stale ? "cell stale" : "cell"));
    if (code === "-") return;
    const button = cell.appendChild(element("button", data.labels[code], data.outcomeNames[code]));
    button.append(element("small", duration(column.milliseconds[row])));
    button.tabIndex = -1;
    button.onclick = () => showDetail(data, row, index);
  });
  line.append(element("td", data.verdicts[data.verdictOf[row]]?.text, "verdict"));
  return line;
}

function matchingRows(data, cause) {
  const [show, chosen, kind, order] = ["show", "column", "verdict", "order"].map((id) => byId(id).value);
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const columns = chosen ? [data.columns[chosen]] : data.columns;
  const end = { notable: data.notable, uneven: data.uneven }[show] ?? data.ids.length;
  let rows = cause === null ? Array.from({ length: end }, (_, row) => row) : data.causeRows[cause].filter((row) => row < end);
  if (/^\w$/.test(show)) rows = rows.filter((row) => columns.some((column) => column.outcomes[row] === show));
  else if (chosen) {
    const hidden = show === "all" ? "-" : `-${Object.keys(data.outcomeNames).find((code) => data.outcomeNames[code] === "passed")}`;
    rows = rows.filter((row) => !hidden.includes(columns[0].outcomes[row]));
  }
  if (kind) rows = rows.filter((row) => data.verdicts[data.verdictOf[row]]?.kind === kind);
  if (words.length) {
    data.haystack ??= data.ids.map((id, row) => {
      const messages = data.columns.map((_, index) => data.texts[data.cells[`${row},${index}`]?.[0]] ?? "");
      return [id, ...(data.realIds[row] ?? []), ...messages].join(" ").toLowerCase();
    });
    rows = rows.filter((row) => words.every((word) => data.haystack[row].includes(word)));
  }
  if (order === "name") rows.sort((a, b) => (data.ids[a] < data.ids[b] ? -1 : 1));
  if (order === "slow") {
    const slowest = data.ids.map((_, row) => Math.max(...columns.map((column) => column.milliseconds[row])));
    rows.sort((a, b) => slowest[b] - slowest[a]);
  }
  return rows;
}

// The grid is one tab stop, and the arrow keys move within it.
function moveFocus(event) {
  const cell = event.target.closest("td");
  const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!cell || !steps) return;
  event.preventDefault();
  const lines = event.currentTarget.rows;
  let [row, column] = [cell.parentNode.sectionRowIndex, cell.cellIndex];
  for (let next; (next = lines[(row += steps[0])]?.cells[(column += steps[1])]); ) {
    const button = next.querySelector("button");
    if (!button) continue;
    [event.target.tabIndex, button.tabIndex] = [-1, 0];
    return button.focus();
  }
}

function start(data) {
  const body = byId("grid").tBodies[0];
  let rows = [];
  let cause = null;

  function drawMore() {
    body.append(...rows.slice(body.rows.length, body.rows.length + PAGE_SIZE).map((row) => drawRow(data, row)));
    byId("more").hidden = body.rows.length >= rows.length;
  }

  function refresh() {
    rows = matchingRows(data, cause);
    body.replaceChildren();
    drawMore();
    body.querySelector("button")?.setAttribute("tabindex", "0");
    byId("count").textContent = `${rows.length.toLocaleString("en")} of ${data.ids.length.toLocaleString("en")} tests`;
    byId("clear-cause").hidden = cause === null;
  }

  function chooseCause(number) {
    cause = number;
    byId("filters").reset();
    refresh();
    byId("search").focus();
  }

  Object.entries(data.outcomeNames).forEach(([code, name]) => {
    if (data.columns.some((column) => column.outcomes.includes(code))) byId("show").add(new Option(name, code));
  });
  data.columns.forEach((column, index) => byId("column").add(new Option(column.id, index)));
  for (const kind of new Set(data.verdicts.map((verdict) => verdict.kind))) byId("verdict").add(new Option(kind, kind));
  for (const button of document.querySelectorAll("[data-cause]")) button.onclick = () => chooseCause(+button.dataset.cause);
  byId("clear-cause").onclick = () => chooseCause(null);
  byId("filters").oninput = refresh;
  byId("filters").onsubmit = (event) => event.preventDefault();
  byId("more").onclick = drawMore;
  body.onkeydown = moveFocus;
  refresh();
}

byId("theme").onclick = () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
};
document.onkeydown = (event) => {
  if (event.key === "/" && event.target !== byId("search") && !byId("detail").open) {
    event.preventDefault();
    byId("search").focus();
  }
};
loadData().then(start);
