// Rates, lag and latency over time.

/** @import {Dimension, Measure, Point} from "./api.js" */
import { element, readableCount, shape } from "./dom.js";

/** @type {(seconds: number) => string} */
const duration = (seconds) => {
  if (seconds < 1) return `${readableCount(seconds * 1000)} ms`;
  return seconds < 120 ? `${readableCount(seconds)} s` : `${readableCount(seconds / 60)} min`;
};

/** @type {[Measure, string, string, (value: number) => string][]} */
const CHARTS = [
  ["records_per_second", "Records in, per second", "blue", readableCount],
  ["events_per_second", "Events out, per second", "green", readableCount],
  ["lag", "Lag of all instances, in offsets", "amber", readableCount],
  ["latency_seconds", "From input to commit", "violet", duration],
];

/** @param {Dimension} dimension */
export function drawTrend(dimension) {
  const charts = CHARTS.map((chart) => drawChart(dimension.trend, ...chart));
  const outcomes = Object.entries(dimension.records).filter(([, count]) => count > 0);
  const records = outcomes.map(([outcome, count]) => `${readableCount(count)} ${outcome}`).join(", ") || "none";
  const events = `${readableCount(dimension.events)} to ${dimension.output}`;
  const totals = `Records since this instance started: ${records}. Events: ${events}.`;
  return [element("div", "charts", ...charts), element("p", "footnote", totals)];
}

/** @type {(trend: Point[], ...chart: (typeof CHARTS)[number]) => HTMLElement} */
function drawChart(trend, measure, title, tint, readable) {
  const [start, end] = [trend[0]?.time_millis ?? 0, trend.at(-1)?.time_millis ?? 0];
  const known = trend.flatMap(({ time_millis: time, [measure]: value }) => (value === null ? [] : [{ time, value }]));
  const peak = Math.max(0, ...known.map((point) => point.value));
  const xs = known.map((point) => (100 * (point.time - start)) / (end - start || 1));
  const curve = known.map((point, index) => `${xs[index]},${100 - (90 * point.value) / (peak || 1)}`).join(" ");
  const picture = shape(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    shape("polygon", { class: "area", points: `${xs[0] ?? 0},100 ${curve} ${xs.at(-1) ?? 0},100` }),
    shape("polyline", { class: "curve", points: curve }),
  );
  const latest = trend.at(-1)?.[measure] ?? null;
  const axis =
    known.length > 1 ? [`last ${duration((end - start) / 1000)}`, `peak ${readable(peak)}`] : ["no data yet"];
  return element(
    "figure",
    tint,
    element("figcaption", "", title),
    element("strong", "", latest === null ? "–" : readable(latest)),
    picture,
    element("div", "axis", ...axis.map((label) => element("span", "", label))),
  );
}
