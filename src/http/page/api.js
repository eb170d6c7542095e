// The JSON API, and the shapes of its answers.

/**
 * @typedef {{name: string, state: string, reason: string | null}} Summary
 * @typedef {{version: string, ready: boolean, dimensions: Summary[]}} Status
 * @typedef {"records_per_second" | "events_per_second" | "lag" | "latency_seconds"} Measure
 * @typedef {{time_millis: number} & Record<Measure, number | null>} Point
 * @typedef {{topic: string, partition: number, role: string, worker: number, stage: string,
 *   changelog_offset: number, left_to_restore: number, cache_bytes: number}} Partition
 * @typedef {{name: string, type: string, kind: string, of: string | null}} Column
 * @typedef {{column: string, by: string, fields: string[]}} Feed
 * @typedef {{columns: Column[], sources: {name: string, feeds: Feed[], unmapped: string[]}[]}} Mapping
 * @typedef {{name: string, key: string[], output: string, records: Record<string, number>, events: number,
 *   trend: Point[], shards: number | null, partitions: Partition[], mapping: Mapping}} Dimension
 * @typedef {{time: string, code: string, message: string, topic: string, partition: number | null,
 *   offset: number | null}} DeadLetter
 * @typedef {{topic: string, recent: DeadLetter[]}} DeadLetters
 * @typedef {{number: number, surrogate_key: string, from: string, to: string | null, deleted: boolean,
 *   marked: boolean, values: (string | null)[], changed: boolean[]}} Version
 * @typedef {{total: number, columns: string[], versions: Version[]}} Timeline
 */

/** The service has answered, but not with what was asked for. */
export class Refusal extends Error {
  /** @param {{error: string, message: string}} body */
  constructor(body) {
    super(body.message);
    this.code = body.error;
  }
}

/**
 * Keeps the token until the tab is closed.
 * @param {string} token
 */
export function useToken(token) {
  // A header's value is bytes, each written as a character.
  sessionStorage.setItem("token", String.fromCharCode(...new TextEncoder().encode(token)));
}

/**
 * @template T
 * @param {string} path
 * @returns {Promise<T>}
 */
async function get(path) {
  const token = sessionStorage.getItem("token");
  const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
  const response = await fetch(`api/${path}`, { headers, signal: AbortSignal.timeout(15_000) });
  const body = await response.json();
  if (!response.ok) throw new Refusal(body);
  return body;
}

/** @type {() => Promise<Status>} */
export const status = () => get("status");

/** @type {(name: string) => Promise<Dimension>} */
export const dimension = (name) => get(`dimensions/${name}`);

/** @type {(name: string) => Promise<DeadLetters>} */
export const deadLetters = (name) => get(`dimensions/${name}/dead-letters`);

/** @type {(name: string, query: URLSearchParams) => Promise<Timeline>} */
export const timeline = (name, query) => get(`dimensions/${name}/timeline?${query}`);
