// Each source's fields on the left, the columns on the right, and a line from a field to each column that it feeds.

/** @import {Column, Feed, Mapping} from "./api.js" */
import { code, element, pill, shape } from "./dom.js";

/** A slot's height and margin in the style sheet. */
const PITCH = 30;
/** @type {(slot: number) => number} */
const middle = (slot) => slot * PITCH + 13;

/** @type {(mapping: Mapping, output: string) => HTMLElement[]} */
export function drawMapping({ columns, sources }, output) {
  const [fields, lines] = [/** @type {HTMLElement[]} */ ([]), /** @type {SVGElement[]} */ ([])];
  for (const source of sources) {
    fields.push(element("div", "slot title", source.name));
    /** @type {Map<string, number>} */
    const slots = new Map();
    for (const feed of source.feeds) {
      const column = columns.findIndex(({ name }) => name === feed.column);
      for (const origin of origins(feed)) {
        const slot = slots.get(origin) ?? fields.push(element("div", "slot", code(origin))) - 1;
        slots.set(origin, slot);
        const [from, to] = [middle(slot), middle(column + 1)];
        const classes = `curve ${feed.by} ${columns[column]?.kind}`;
        lines.push(shape("path", { class: classes, d: `M0,${from} C50,${from} 50,${to} 100,${to}` }));
      }
    }
    fields.push(...source.unmapped.map((field) => element("div", "slot unused", code(field), "unused")));
  }
  const height = Math.max(fields.length, columns.length + 1) * PITCH;
  const box = { viewBox: `0 0 100 ${height}`, height: String(height), preserveAspectRatio: "none" };
  const targets = element("div", "", element("div", "slot title", output), ...columns.map(drawColumn));
  return [element("div", "flow scroll", element("div", "", ...fields), shape("svg", box, ...lines), targets)];
}

/** @type {(feed: Feed) => string[]} */
const origins = (feed) => (feed.fields.length > 0 || feed.by === "field" ? feed.fields : [`(${feed.by})`]);

/** @type {(column: Column) => HTMLElement} */
function drawColumn({ name, type, kind, of }) {
  return element("div", "slot", code(name), element("small", "faint", type), pill(of ? `${kind} ${of}` : kind, kind));
}
