// Keeps the page up to date. What it shows is in the address: `#dimension=customer&key=42&as_of=2025-03-31`.

import * as api from "./api.js";
import { byId, element, fill, message, pill } from "./dom.js";
import { drawMapping } from "./mapping.js";
import { drawDeadLetters, drawPartitions } from "./tables.js";
import { drawTimeline } from "./timeline.js";
import { drawTrend } from "./trend.js";

const REFRESH_MILLIS = 2000;

const address = () => new URLSearchParams(location.hash.slice(1));
/** @type {(error: unknown) => string} */
const cause = (error) => (error instanceof api.Refusal ? error.message : "the service does not answer");
/** @type {(text: string, tint?: string) => HTMLElement} */
const notice = (text, tint = "amber") => message(`${text.charAt(0).toUpperCase()}${text.slice(1)}.`, `notice ${tint}`);

/** The dimension on show. */
let shown = "";
/** The address whose member was last looked up. A member is read when asked for, not at every refresh. */
let searched = /** @type {string | null} */ (null);

async function refresh() {
  const hash = location.hash;
  try {
    const status = await api.status();
    const summary = status.dimensions.find(({ name }) => name === address().get("dimension")) ?? status.dimensions[0];
    if (!summary) return;
    const dimension = await api.dimension(summary.name);
    if (hash !== location.hash) return;
    shown = summary.name;
    showHeader(status, summary);
    fill("trend", [shown, dimension.trend.at(-1), dimension.records], () => drawTrend(dimension));
    fill("mapping", [shown, dimension.mapping], () => drawMapping(dimension.mapping, dimension.output));
    fill("partitions", dimension.partitions, () => drawPartitions(dimension));
    await Promise.all([showDeadLetters(), searched === hash ? null : showMember(dimension.key)]);
  } catch (error) {
    fill("instance", null, () => [pill("unreachable", "red")]);
    fill("trouble", cause(error), () => [notice(`${cause(error)}, so what follows may be out of date`, "red")]);
  }
}

/** @type {(status: api.Status, summary: api.Summary) => void} */
function showHeader({ version, ready, dimensions }, { reason }) {
  document.title = `${shown} · dimstream`;
  fill("dimensions", [shown, dimensions], () =>
    dimensions.map(({ name, state }) =>
      Object.assign(element("a", "", name, pill(state)), {
        href: `#dimension=${name}`,
        ariaCurrent: String(name === shown),
      }),
    ),
  );
  const readiness = ready ? pill("ready", "green") : pill("not ready", "amber");
  fill("instance", [version, ready], () => [element("span", "faint", `version ${version} `), readiness]);
  fill("trouble", reason, () => (reason ? [notice(`the dimension has stopped: ${reason}`, "red")] : []));
}

async function showDeadLetters() {
  const unlock = byId("unlock", HTMLFormElement);
  try {
    const letters = await api.deadLetters(shown);
    unlock.hidden = true;
    fill("dead-letters", letters, () => drawDeadLetters(letters));
  } catch (error) {
    unlock.hidden = !(error instanceof api.Refusal && error.code === "token_needed");
    fill("dead-letters", cause(error), () => [notice(cause(error))]);
  }
}

/** @param {string[]} keyColumns */
async function showMember(keyColumns) {
  const [hash, query] = [location.hash, address()];
  const [words, asOf] = [query.getAll("key"), query.get("as_of")];
  searched = hash;
  query.delete("dimension");
  fill("key", [shown, words], () =>
    keyColumns.map((column, index) =>
      element("label", "", column, Object.assign(element("input", ""), { name: "key", value: words[index] ?? "" })),
    ),
  );
  byId("as-of", HTMLInputElement).value = asOf ?? "";
  const drawn =
    words.length === 0
      ? [element("p", "faint", "Give a business key to see how the member has changed.")]
      : await api.timeline(shown, query).then(
          (timeline) => drawTimeline(timeline, asOf),
          (error) => [notice(cause(error))],
        );
  if (hash === location.hash) byId("timeline", HTMLElement).replaceChildren(...drawn);
}

/** @type {(id: string, act: (form: HTMLFormElement) => void) => void} */
function onSubmit(id, act) {
  const form = byId(id, HTMLFormElement);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act(form);
    searched = null;
    void refresh();
  });
}

onSubmit("unlock", (form) => {
  api.useToken(byId("token", HTMLInputElement).value);
  form.reset();
});
onSubmit("search", (form) => {
  const [query, asOf] = [new URLSearchParams({ dimension: shown }), byId("as-of", HTMLInputElement).value.trim()];
  for (const word of new FormData(form).getAll("key")) query.append("key", String(word));
  if (asOf) query.set("as_of", asOf);
  history.pushState(null, "", `#${query}`);
});
addEventListener("hashchange", refresh);
setInterval(() => document.hidden || refresh(), REFRESH_MILLIS);
void refresh();
