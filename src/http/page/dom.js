// Builds elements. Strings only ever become text nodes.

/** @typedef {Node | string} Child */

/** @type {(tag: string, classes: string, ...children: Child[]) => HTMLElement} */
export function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  made.className = classes;
  made.append(...children);
  return made;
}

/** @type {(tag: string, attributes: Record<string, string>, ...children: Child[]) => SVGElement} */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @type {(headings: string[], rows: {classes?: string, cells: Child[]}[]) => HTMLElement} */
export function table(headings, rows) {
  const head = element("tr", "", ...headings.map((heading) => element("th", "", heading)));
  const body = rows.map((row) => element("tr", row.classes ?? "", ...row.cells.map((cell) => element("td", "", cell))));
  return element("div", "scroll", element("table", "", element("thead", "", head), element("tbody", "", ...body)));
}

/** @type {(text: string, tint?: string) => HTMLElement} */
export const pill = (text, tint = text) => element("span", `pill ${tint}`, text);

/** @type {(text: string) => HTMLElement} */
export const code = (text) => element("span", "code", inert(text));

/**
 * A message of the service's, in which backticks set names apart.
 * @type {(text: string, classes?: string) => HTMLElement}
 */
export const message = (text, classes = "") =>
  element("p", classes, ...text.split("`").map((part, index) => (index % 2 ? code(part) : inert(part))));

/**
 * Spells out control characters, and those that turn the direction of the text after them.
 * @type {(text: string) => string}
 */
export const inert = (text) =>
  text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (found) => `\\u{${found.charCodeAt(0).toString(16)}}`);

/** @type {(time: string) => string} */
export const readableTime = (time) => time.replace("T", " ").replace("Z", "");

/** @type {(count: number) => string} */
export const readableCount = (count) => count.toLocaleString("en", { maximumFractionDigits: count < 10 ? 1 : 0 });

/** @type {Map<string, string>} */
const drawn = new Map();

/**
 * Fills a part of the page, unless what it is drawn from is unchanged, so that a refresh keeps selections.
 * @type {(id: string, from: unknown, draw: () => Child[]) => void}
 */
export function fill(id, from, draw) {
  const [part, state] = [byId(id, HTMLElement), JSON.stringify(from)];
  if (drawn.get(id) === state) return;
  drawn.set(id, state);
  const scrolled = part.querySelector(".scroll")?.scrollTop ?? 0;
  part.replaceChildren(...draw());
  part.querySelector(".scroll")?.scrollTo(0, scrolled);
}

/** @type {<T extends HTMLElement>(id: string, type: new () => T) => T} */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${id}`);
}
