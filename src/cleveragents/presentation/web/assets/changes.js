// Splits a context into blocks, and finds those that an earlier context did not have.

const hasMessages = (value) => Array.isArray(value) && value.some(isMessage);
const holdsMessages = (value) => hasMessages(value) || (isDict(value) && [...value.values()].some(hasMessages));

const isToolList = (value, name) => value.length > 0 && /(^|[._])(tools|functions)$/.test(name);

/** Sections of {name, items}: one for each list of messages or other field, else one for the whole. */
function sectionsOf(context, name = "") {
  if (isDict(context) && context.size && !isMessage(context) && (!name || holdsMessages(context))) {
    return [...context].flatMap(([key, value]) => sectionsOf(value, name ? `${name}.${key}` : key));
  }
  const isList = Array.isArray(context) && (hasMessages(context) || context.length > 8 || isToolList(context, name));
  return [{ name, isList, isChat: hasMessages(context), items: isList ? context : [context] }];
}

/** The sections that changed, with only their new items, and how many old items are gone. */
function compare(sections, earlier) {
  const before = new Map(earlier.map(({ name, items }) => [name, items]));
  let [added, gone] = [0, earlier.reduce((count, { items }) => count + items.length, 0)];
  const changed = sections.flatMap((section) => {
    const old = before.get(section.name) ?? [];
    const { fresh, kept, shared } = align(section.items, old);
    // An item that took the place of another may be the same text, grown or edited.
    const replaced = fresh.map((at) => (at < old.length && !kept.has(at) ? old[at] : undefined));
    added += fresh.length;
    gone -= shared + kept.size + replaced.filter((item) => item !== undefined).length;
    return fresh.length ? { ...section, items: fresh.map((at) => section.items[at]), replaced } : [];
  });
  return { changed, added, gone };
}

/** Matches items in order, so that a message which repeats an earlier one still counts as new.
 * The first `shared` items are the same in both, and `kept` holds the places of the other old ones that remain. */
function align(items, old) {
  let shared = 0;
  while (shared < items.length && shared < old.length && items[shared] === old[shared]) shared++;
  const places = new Map();
  for (let at = old.length - 1; at >= shared; at--) {
    if (!places.has(old[at])) places.set(old[at], []);
    places.get(old[at]).push(at);
  }
  const [fresh, kept] = [[], new Set()];
  let next = shared;
  for (let at = shared; at < items.length; at++) {
    const candidates = places.get(items[at]) ?? [];
    while (candidates.at(-1) < next) candidates.pop();
    if (candidates.length) {
      kept.add(candidates.at(-1));
      next = candidates.pop() + 1;
    } else {
      fresh.push(at);
    }
  }
  return { fresh, kept, shared };
}

/** Only the new lines of a text that is mostly as it was; otherwise the value itself. */
function newPartOf(text, old) {
  if (!isText(text) || !isText(old) || old.length < 200) return text;
  if (text.startsWith(old)) return new ChangedText([old.length, text.slice(old.length)].filter(Boolean));
  const split = (whole) => whole.match(/[^\n]*?(?:\n|[.。] ?(?=[^\n]{400})|$)/g);
  const unused = new Map();
  for (const line of split(old)) unused.set(line, (unused.get(line) ?? 0) + 1);
  const runs = [];
  let same = 0;
  for (const line of split(text)) {
    // A short line inside new text belongs to it, wherever else it occurred.
    const known = unused.get(line) > 0 && (line.length > 12 || !isText(runs.at(-1)));
    if (known) {
      unused.set(line, unused.get(line) - 1);
      same += line.length;
    }
    const run = known ? line.length : line;
    if (typeof runs.at(-1) === typeof run) runs[runs.length - 1] += run;
    else if (line) runs.push(run);
  }
  return same > text.length / 2 && runs.some(isText) ? new ChangedText(runs) : text;
}

const isPrompt = (decision) => /prompt|spawn|intervention/.test(read(decision, "type"));
const hasContext = (decision) => decision?.cells.context !== undefined;
/** A pause or a person's answer keeps its particulars as its context, and no model was shown those. */
const isOfPerson = (decision) =>
  !isCall(decision) && ["paused", "review", "resumed"].includes(pick(read(decision, "metadata"), "event"));
const contextKey = (decision) => JSON.stringify(decision.cells.context);

/** For each decision with a context, the `first` to have the same one, and the `previous` to have any. */
function traceContexts() {
  const [firsts, traces] = [new Map(), new Map()];
  let previous;
  for (const decision of decisions.filter(hasContext)) {
    const key = contextKey(decision);
    if (!firsts.has(key)) firsts.set(key, decision);
    traces.set(decision, { first: firsts.get(key), previous });
    if (!isOfPerson(decision)) previous = decision;
  }
  return traces;
}

/** How a decision's context differs from the one that it most likely grew from, `since`, if there is one. */
function newsOf(decision, traces, sectionsAt) {
  const sections = sectionsAt(decision);
  // Calls made in one turn share a context, and so share what was new in it.
  const { first } = traces.get(decision);
  const likely = [...first.restsOn.slice(-4).reverse(), decisions[first.cells.grewFrom], traces.get(first).previous];
  const hasChat = (some) => some.some(({ isChat }) => isChat);
  const [closest] = [...new Set(likely)]
    .filter((since) => hasContext(since) && !isOfPerson(since))
    .map((since) => ({ since, ...compare(sections, sectionsAt(since)) }))
    // A task is recorded with the context that the model's first turn then gets; there it is still news.
    .filter(({ since, changed }) => !isPrompt(since) || hasChat(changed) || !hasChat(sections))
    .sort((one, other) => one.added - other.added);
  return { first, sections, changed: sections, ...closest };
}
