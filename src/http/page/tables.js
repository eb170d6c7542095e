// The partitions and the dead letters.

/** @import {DeadLetters, Dimension, Partition} from "./api.js" */
import { code, element, message, pill, readableCount, readableTime, table } from "./dom.js";

/** @param {Dimension} dimension */
export function drawPartitions({ partitions, shards }) {
  if (shards === null) return [element("p", "faint", "This instance holds no partition of the dimension.")];
  const rows = partitions.map((one) => ({
    cells: [code(`${one.topic} ${one.partition}`), String(one.worker), pill(one.stage), drawState(one)],
  }));
  const held = partitions.filter((one) => one.role === "shard").length;
  const note = `State partitions in this instance: ${held} of ${shards}.`;
  return [table(["Partition", "Worker", "Stage", "State"], rows), element("p", "footnote", note)];
}

/** @param {Partition} partition */
function drawState({ role, stage, changelog_offset: done, left_to_restore: left, cache_bytes: cached }) {
  if (role === "router") return element("span", "faint", "only routes");
  if (stage !== "restoring") return `${readableCount(cached / 2 ** 20)} MiB cached`;
  const bar = Object.assign(document.createElement("progress"), { max: done + left, value: done });
  return element("span", "", bar, `${readableCount(left)} offsets left`);
}

/** @param {DeadLetters} letters */
export function drawDeadLetters({ topic, recent }) {
  if (recent.length === 0) return [element("p", "faint", "None since this instance started.")];
  const rows = recent.map((letter) => ({
    cells: [
      code(readableTime(letter.time).slice(0, 19)),
      pill(letter.code, "red"),
      message(letter.message),
      code(`${letter.topic} ${letter.partition} @ ${letter.offset}`),
    ],
  }));
  const note = `The records are in \`${topic}\`, and \`dimstream dead-letters list\` shows them.`;
  return [table(["Time", "Code", "Cause", "Record"], rows), message(note, "footnote")];
}
