// One member: a band of its versions and gaps, and a table with the changed values marked.

/** @import {Timeline, Version} from "./api.js" */
import { code, element, inert, pill, readableTime, table } from "./dom.js";

/** @type {(timeline: Timeline, asOf: string | null) => HTMLElement[]} */
export function drawTimeline({ total, columns, versions }, asOf) {
  const rows = versions.map((version) => ({
    classes: version.marked ? "marked" : "",
    cells: [
      String(version.number),
      code(version.surrogate_key),
      code(readableTime(version.from)),
      version.to === null ? pill(...openEnd(version)) : code(readableTime(version.to)),
      ...version.values.map((value, index) => drawValue(value, version.changed[index] ?? false)),
    ],
  }));
  const marked = versions.find((version) => version.marked);
  const notes = [
    asOf === null ? "" : `${marked ? `Version ${marked.number}` : "No version"} was valid as of ${asOf}.`,
    versions.length < total ? `These are ${versions.length} of ${total} versions.` : "",
    "Marked values differ from the version before. Times are UTC.",
  ];
  return [
    element("div", "band", ...versions.flatMap((version, index) => drawSpans(version, versions[index + 1], columns))),
    table(["Version", "Surrogate key", "Valid from", "Valid to", ...columns], rows),
    element("p", "footnote", notes.join(" ")),
  ];
}

/** @type {(version: Version) => [string, string]} */
const openEnd = (version) => (version.deleted ? ["deleted", "red"] : ["current", "green"]);

/** @type {(value: string | null, changed: boolean) => HTMLElement} */
function drawValue(value, changed) {
  const shown = value ? element("bdi", "", inert(value)) : element("i", "faint", value === null ? "null" : "empty");
  return element(changed ? "mark" : "span", "value", shown);
}

/**
 * A version, and the gap after it if there is one.
 * @type {(version: Version, next: Version | undefined, columns: string[]) => HTMLElement[]}
 */
function drawSpans(version, next, columns) {
  const changed = columns.filter((_, index) => version.changed[index]).join(", ");
  const tint = version.to === null || version.deleted ? openEnd(version)[1] : "blue";
  const label = [`v${version.number}`, version.deleted ? "deleted" : changed].filter(Boolean).join(" · ");
  const spans = [drawSpan(`${tint} ${version.marked ? "marked" : ""}`, label, version.from, version.to)];
  if (version.to !== null && version.to !== next?.from) spans.push(drawSpan("gap", "absent", version.to, next?.from));
  return spans;
}

/** @type {(classes: string, label: string, from: string, to: string | null | undefined) => HTMLElement} */
function drawSpan(classes, label, from, to) {
  const span = element("div", classes, element("b", "", label), element("br", ""), from.slice(0, 10));
  // The root keeps a short version visible beside one of years. An open one gets the room of a quarter.
  span.style.flexGrow = String(Math.sqrt(to ? Date.parse(to) - Date.parse(from) : 90 * 86_400_000) || 1);
  span.title = `${label}: from ${readableTime(from)}${to ? ` to ${readableTime(to)}` : ""}`;
  return span;
}
