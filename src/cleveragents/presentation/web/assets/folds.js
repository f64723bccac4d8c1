// Long texts and lists start short, since laying out megabytes would freeze the page. What is searched for starts open.

const SHORT_TEXT = { lines: 14, characters: 1600 };
const MORE_TEXT = 200_000;
const MORE_ITEMS = 1000;
const MOST_JSON_IN_LINES = 20_000;
const DEEPEST_JSON_INDENT = 16;
const AROUND_MATCH = 200;
const MOST_MATCHES_OPENED = 20;
const CLOSED = ".more, details.fold:not([open])";

/** For each element that the reader can open: its `state()`, a way to `restore(state)`, and a way to `expand()` it. */
const openings = new WeakMap();

/** Every text in a value, its keys and numbers too. */
function textsIn(value, texts = []) {
  if (isDict(value) || Array.isArray(value)) for (const item of value) textsIn(item, texts);
  else if (value instanceof Digits || (typeof value !== "object" && value !== undefined)) texts.push(asText(value));
  return texts;
}

const holdsSought = (value) => textsIn(value).some((text) => sought.test(text));

/** Fills `node` with the `ranges` of something `length` long, and with a button for each gap between them. */
function drawInStages(node, { length, ranges, draw, next, label }) {
  const gaps = new Set();
  const opened = [];
  function gapButton(from, to) {
    if (from >= to) return [];
    // The button goes, so the focus moves to what takes its place.
    const onclick = () => focusQuietly(open(from, Math.min(next(from), to))[0]);
    const button = element("button.link.more", { onclick }, `Show more (${label(to - from)})`);
    gaps.add({ from, to, button });
    return [button];
  }
  function open(from, to) {
    opened.push([from, to]);
    return [...gaps].flatMap((gap) => {
      const [start, end] = [Math.max(from, gap.from), Math.min(to, gap.to)];
      if (start >= end) return [];
      const [nodes, filling] = [draw(start, end), new DocumentFragment()];
      for (const each of [...gapButton(gap.from, start), ...nodes, ...gapButton(end, gap.to)]) filling.append(each);
      gaps.delete(gap);
      gap.button.replaceWith(filling);
      return nodes;
    });
  }
  const restore = (some) => some.forEach(([from, to]) => open(from, to));
  node.append(...gapButton(0, length));
  restore(ranges);
  if (gaps.size) openings.set(node, { state: () => opened, restore, expand: () => open(0, length) });
  return node;
}

function textBlock(text, kind = "prose", draw = marked) {
  // A cut never splits a character, nor leaves a scrap to ask for.
  const whole = (at) => at + (text.codePointAt(at - 1) > 0xffff);
  const endAt = (at) => (text.length - at < AROUND_MATCH ? text.length : whole(at));
  const opening = text.slice(0, SHORT_TEXT.characters).split("\n", SHORT_TEXT.lines).join("\n").length;
  const ranges = [[0, endAt(opening)]];
  for (const { 0: found, index } of sought ? text.matchAll(new RegExp(sought, "giu")) : []) {
    const [last, end] = [ranges.at(-1), index + found.length];
    if (end <= last[1]) continue;
    const lead = text.slice(Math.max(index - AROUND_MATCH, 0), index);
    const tail = text.slice(end, end + AROUND_MATCH);
    const from = whole(index - lead.length + lead.indexOf("\n") + 1);
    const to = endAt(end + (tail.includes("\n") ? tail.lastIndexOf("\n") : tail.length));
    if (from - last[1] < AROUND_MATCH) last[1] = to;
    else ranges.push([from, to]);
    if (ranges.length > MOST_MATCHES_OPENED || ranges.at(-1)[1] - ranges.at(-1)[0] > MORE_TEXT / 10) break;
  }
  const body = drawInStages(element(`div.text.${kind}`), {
    length: text.length,
    ranges,
    draw: (from, to) => [element("span", draw(text.slice(from, to)))],
    next: (from) => endAt(from + MORE_TEXT),
    label: (count) => counted(count, "character"),
  });
  return element("div.block", body);
}

/** Whether a text, if it were shown bare, could be taken for nothing or for another value. */
function needsQuotes(text) {
  if (/^\s*(|true|false|null|NaN|-?Infinity|-?\d[\d.]*(e[+-]?\d+)?)\s*$/.test(text.slice(0, 400))) return true;
  if (!/^\s*["[{]/.test(text)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Any value. A text is bare unless it needs quotes, so "1" is not 1; what is no text has a colour of its own. */
function valueBlock(value) {
  if (isText(value)) return textBlock(needsQuotes(value) ? `"${value}"` : value, "code");
  if (isDict(value) || Array.isArray(value)) return textBlock(toJson(value), "code", jsonLines);
  return textBlock(toJson(value), "code.literal");
}

/** Each line knows its indent, for a narrow pane. A match may span lines, so text that is searched stays whole. */
function jsonLines(text) {
  if (sought || text.length > MOST_JSON_IN_LINES) return marked(text);
  return text.split(/(?<=\n)/).map((line) => {
    const node = element("span.json-line", marked(line));
    node.style.setProperty("--indent", `${Math.min(line.search(/[^ ]|$/), DEEPEST_JSON_INDENT)}ch`);
    return node;
  });
}

/** A dict as names beside their values, so that text in it reads as text; anything else as it is. */
function drawValue(value, draw = valueBlock) {
  if (!isDict(value) || !value.size) return draw(value);
  const field = ([name, item]) => element("div", element("dt", marked(oneLine(name))), element("dd", draw(item)));
  return paged("dl.fields", [...value], field, 30);
}

/** A list that draws `first` items at once and the rest on request. `contentOf(item)` is what a search looks at. */
function paged(name, items, draw, first, contentOf = (item) => item) {
  const ranges = [[0, items.length <= first + 2 ? items.length : first]];
  for (let at = ranges[0][1]; sought && at < items.length && ranges.length <= MOST_MATCHES_OPENED; at++)
    if (holdsSought(contentOf(items[at]))) ranges.push([at, at + 1]);
  return drawInStages(element(name), {
    length: items.length,
    ranges,
    draw: (from, to) => items.slice(from, to).map((item, at) => draw(item, from + at)),
    next: (from) => from + MORE_ITEMS,
    label: number,
  });
}

/** A section that draws its content when it is first opened. `content` is what a search looks at. */
function folded(summary, draw, content = undefined) {
  const details = element("details.fold", element("summary", summary));
  function restore(open) {
    details.open = open;
    if (open && details.children.length === 1) details.append(draw());
  }
  details.ontoggle = () => restore(details.open);
  openings.set(details, { state: () => details.open, restore, expand: () => restore(true) });
  if (sought && holdsSought(content)) restore(true);
  return details;
}

function expandAll(node) {
  openings.get(node)?.expand?.();
  for (const child of [...node.children]) expandAll(child);
}

/** Opens in `fresh` what is open in `old`, an earlier drawing of the same thing. Gives each old node's counterpart. */
function reopen(old, fresh, twins = new Map()) {
  twins.set(old, fresh);
  if (openings.has(old)) openings.get(fresh)?.restore(openings.get(old).state());
  // A section can come or go between two drawings, so children are paired by what they are, and then by order.
  const heading = (node) => node.nodeName === "SECTION" && [...node.firstChild.childNodes].find(({ data }) => data);
  const kindOf = (node) => `${node.nodeName} ${node.classList?.[0]} ${heading(node)?.data}`;
  const candidates = Map.groupBy([...fresh.childNodes].reverse(), kindOf);
  for (const child of old.childNodes) {
    const twin = candidates.get(kindOf(child))?.pop();
    if (twin) reopen(child, twin, twins);
  }
  return twins;
}
