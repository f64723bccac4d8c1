// Unpacks the table that values.py writes; its docstring gives the format. A dict becomes a Map, which
// keeps the order of its keys and gives none of them a meaning.

const data = JSON.parse(byId("data").textContent);

class Digits {
  constructor(text) {
    this.text = text;
  }
}

const isText = (value) => typeof value === "string";
const isDict = (value) => value instanceof Map;

/** The first of the named fields that holds something. */
function pick(dict, ...names) {
  return isDict(dict) ? names.map((name) => dict.get(name)).find((value) => value != null) : undefined;
}

/** For each unpacked value that is a chat message, what messages.py packed of it. */
const packedMessages = new WeakMap();
const isMessage = (value) => packedMessages.has(value);

/** Equal values that are unpacked with the same `cache` are the same object. */
function unpack(cell, cache = new Map()) {
  if (!Array.isArray(cell)) return cell;
  const [index] = cell;
  if (!cache.has(index)) {
    cache.set(index, unpackEntry(index, cache));
    if (data.messages[index]) packedMessages.set(cache.get(index), data.messages[index]);
  }
  return cache.get(index);
}

function unpackEntry(index, cache) {
  const entry = data.table[index];
  if (isText(entry)) return entry;
  if (entry[0] === "n") return new Digits(entry[1]);
  if (entry[0] === "t") return piecesOf(index).join("");
  const items = piecesOf(index)
    .flat()
    .map((cell) => unpack(cell, cache));
  if (entry[0] === "l") return items;
  const dict = new Map();
  for (let at = 0; at < items.length; at += 2) {
    // Two keys can be masked alike.
    dict.set(dict.has(items[at]) ? `${items[at]} (${at / 2 + 1})` : items[at], items[at + 1]);
  }
  return dict;
}

/** Follows copies back to the content itself, without building any of the versions in between. */
function piecesOf(index) {
  const pieces = [];
  const wanted = [[index, 0, Infinity]];
  while (wanted.length) {
    const task = wanted.pop();
    if (task.piece !== undefined) {
      pieces.push(task.piece);
      continue;
    }
    const [source, start, end] = task;
    const steps = stepsOf(source);
    for (let at = lastStepBefore(steps, end); at >= 0; at--) {
      const { offset, length, content, base, from } = steps[at];
      if (offset + length <= start) break;
      const [first, last] = [Math.max(start - offset, 0), Math.min(end - offset, length)];
      wanted.push(content === undefined ? [base, from + first, from + last] : { piece: content.slice(first, last) });
    }
  }
  return pieces;
}

const parsedSteps = [];

/** For when the viewer sends a new table in place of this one. */
function forgetValues() {
  Object.assign(data, { table: [], messages: {} });
  parsedSteps.length = 0;
}

function stepsOf(index) {
  if (parsedSteps[index]) return parsedSteps[index];
  const entry = isText(data.table[index]) ? ["t", 0, data.table[index]] : data.table[index];
  const steps = [];
  for (let at = 2, offset = 0; at < entry.length; at++) {
    const step =
      typeof entry[at] === "number"
        ? { offset, base: entry[1], from: entry[at], length: entry[++at] }
        : { offset, content: entry[at], length: entry[at].length };
    steps.push(step);
    offset += step.length;
  }
  return (parsedSteps[index] = steps);
}

function lastStepBefore(steps, end) {
  let [low, high] = [0, steps.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (steps[middle].offset < end) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

function toJson(value, indent = "") {
  if (value instanceof Digits) return value.text;
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  const inner = `${indent}  `;
  const [open, close] = isDict(value) ? "{}" : "[]";
  const lines = isDict(value)
    ? Array.from(value, ([key, item]) => `${JSON.stringify(key)}: ${toJson(item, inner)}`)
    : value.map((item) => toJson(item, inner));
  if (lines.reduce((width, line) => width + line.length + 2, 0) < 64) return open + lines.join(", ") + close;
  return `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${indent}${close}`;
}

const asText = (value) => (isText(value) ? value : toJson(value));
