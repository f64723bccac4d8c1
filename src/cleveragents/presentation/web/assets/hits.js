// Shows a search's hits: an excerpt under each row, and the match itself in the reading pane.

const HIT_LINE = 18;
const BEFORE_MATCH = 24;
const EXCERPT_LENGTH = 240;

/** What `search` gave; undefined when nothing is searched for. */
let found;

const isSearchPartial = () => found !== undefined && searchIndex.state !== "whole";
const isStacked = (width) => width < 560;
const hitHeight = (decision, width) => (found?.hits.get(decision) ? HIT_LINE * (isStacked(width) ? 2 : 1) + 2 : 0);

/** The passage that holds the most of what is sought, and its first match with the text on either side. */
function bestMatch({ passages, patterns }) {
  const score = (passage) => patterns.filter((pattern) => matchIn(passage, pattern)).length;
  const passage = passages.reduce((best, each) => (score(each) > score(best) ? each : best));
  const text = matchIn(passage, sought);
  const { 0: words, index } = sought.exec(text);
  const line = text.slice(Math.max(index - 4 * BEFORE_MATCH, 0), index).split("\n").at(-1).trimStart();
  const room = isStacked(list.width) ? BEFORE_MATCH / 2 : BEFORE_MATCH;
  const before = line.length > room + 4 ? `…${[...line].slice(-room).join("")}` : line;
  const end = index + words.length;
  return { where: passage.where, before, words, after: text.slice(end, end + EXCERPT_LENGTH).split("\n")[0] };
}

function withHit(row, decision) {
  const hit = found?.hits.get(decision);
  if (!hit) return row;
  const { where, before, words, after } = bestMatch(hit);
  const [first, ...others] = new Set([where, ...hit.passages.map((passage) => passage.where)]);
  const places = [first, ...others.map((other) => other.toLowerCase())];
  if (hit.seenAt) places.push(`then seen at ${nameOf(hit.seenAt)}`);
  const label = element("span.where", { title: places.join(", ") }, places.join(", "));
  const excerpt = element("span.excerpt", marked(before + words + after));
  row.append(element(isStacked(list.width) ? "span.hit.stacked" : "span.hit", label, " ", excerpt));
  row.style.paddingBottom = `${hitHeight(decision, list.width)}px`;
  return row;
}

const marksIn = (node) => [...(node?.querySelectorAll("mark") ?? [])].filter((mark) => mark.checkVisibility());

function showMark(mark) {
  byId("detail").querySelector("mark.current")?.classList.remove("current");
  mark.classList.add("current");
  const [pane, box] = [byId("detail"), mark.getBoundingClientRect()];
  const top = box.top - pane.getBoundingClientRect().top;
  if (top < 0 || top + box.height > pane.clientHeight * 0.85) pane.scrollTop += top - pane.clientHeight / 3;
}

/** Scrolls the reading pane to the match that the decision's row shows. */
function showMatch(decision) {
  const hit = found?.hits.get(decision);
  if (!hit) return;
  const { where, words, after } = bestMatch(hit);
  const isSeen = where === SEEN;
  const candidates = () => marksIn(byId(isSeen ? "context" : "detail"));
  // Only the JSON has every field of a message.
  if (isSeen && !candidates().length) byId("context")?.querySelector("[data-view=json]")?.click();
  const isIt = (mark) => mark.parentNode.textContent.includes(visible(words + after.slice(0, 40)));
  const mark = candidates().find(isIt) ?? candidates()[0];
  if (mark) showMark(mark);
}

/** Moves to the next match in the reading pane. False if there is none. */
function showNextMatch() {
  const marks = marksIn(byId("detail"));
  const next = marks[marks.findIndex((mark) => mark.matches(".current")) + 1];
  if (next) showMark(next);
  return next !== undefined;
}
