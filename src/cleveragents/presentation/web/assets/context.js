// "What the model saw": what was new at a step, the whole conversation, or the JSON.

const CONTEXT_VIEWS = { new: "New", whole: "Whole", json: "JSON" };

function drawContext(decision) {
  const { context, contextDamaged } = decision.cells;
  if (contextDamaged)
    return section("What the model saw", element("p.notice.failed", "This context is damaged and cannot be shown."));
  if (context === undefined) return undefined;
  const cache = new Map();
  const value = unpack(context, cache);
  const body = element("div.context");
  const views = {
    new: () => drawNews(decision, sectionsOf(value), cache),
    whole: () => drawSections(sectionsOf(value)),
    json: () => textBlock(toJson(value), "code"),
  };
  const buttons = Object.entries(CONTEXT_VIEWS).map(([view, label]) =>
    element("button", { "data-view": view, onclick: () => show(view) }, label),
  );
  function show(view) {
    for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.view === view);
    body.replaceChildren(views[view]());
  }
  show("new");
  return section(["What the model saw", element("span.switch", buttons)], body);
}

const section = (heading, ...content) => element("section", element("h3", heading), content);
const sameCell = (one, other) => String(one) === String(other) && typeof one === typeof other;
const isPrompt = (decision) => /prompt|spawn|intervention/.test(read(decision, "type"));
const hasContext = (decision) => decision?.cells.context !== undefined;

/** The earlier steps that this one may have grown from, the likeliest first. */
function forerunners(decision) {
  const { context } = decision.cells;
  // Calls made in one turn share a context, and so share what was new in it.
  const first = decisions.find((other) => hasContext(other) && sameCell(other.cells.context, context));
  const previous = decisions.findLast((other) => other.place < first.place && hasContext(other));
  const linked = first.restsOn.slice(-4).reverse();
  const candidates = [...linked, decisions[first.cells.grewFrom], previous];
  return { first, candidates: [...new Set(candidates)].filter(hasContext) };
}

function drawNews(decision, sections, cache) {
  const { first, candidates } = forerunners(decision);
  const chats = sections.filter(({ isChat }) => isChat);
  const [closest] = candidates
    .map((since) => ({ since, ...compare(sections, sectionsOf(unpack(since.cells.context, cache))) }))
    // A task is recorded with the context that the model's first turn then gets; there it is still news.
    .filter(({ since, changed }) => !isPrompt(since) || changed.some(({ isChat }) => isChat) || !chats.length)
    .sort((one, other) => one.added - other.added);
  const same = first !== decision && ["The same context as ", linkTo(first), ". "];
  if (!closest) return element("div", element("p.quiet", same || "All of it is new."), drawSections(sections));
  const { since, changed, added, gone } = closest;
  const size = (some) =>
    some.reduce((count, { items, isChat }) => count + (isChat || !chats.length ? items.length : 0), 0);
  const kept = size(sections) - size(changed);
  const summary = [
    same,
    added ? "New since " : "Nothing new since ",
    linkTo(since),
    kept > 0 && `; ${counted(kept, chats.length ? "message" : "part")} as before`,
    gone > 0 && `; ${number(gone)} dropped`,
    ".",
  ];
  return element("div", element("p.quiet", summary), drawSections(changed));
}

function drawSections(sections) {
  return paged("div.conversation", sections, drawSection, 40);
}

function drawSection({ name, isList, isChat, items, replaced = [] }) {
  const each = (draw) => paged("div.conversation", [...items.keys()], (at) => draw(items[at], replaced[at]), 40);
  if (isChat || (!name && isMessage(items[0]))) return each(drawItem);
  if (isList && isToolList(items, name)) {
    const names = items.map((tool) => asText(pick(pick(tool, "function") ?? tool, "name", "type") ?? "?"));
    return folded(`${counted(items.length, "tool")}: ${oneLine(names.join(", "))}`, () => each(drawValue));
  }
  if (/(^|\.)(system|system_prompt|instructions)$/.test(name)) {
    const partsOf = (item) => messageOf(item)?.parts ?? [item].flat().map(plainPart);
    const parts = items.flatMap((item, at) => withNewText(partsOf(item), partsOf(replaced[at])));
    return drawMessage({ role: "system", label: name, parts });
  }
  const content = isList ? each(drawPlain) : drawPlain(items[0], replaced[0]);
  if (!name) return content;
  return element("dl.fields.setting", element("div", element("dt", marked(oneLine(name))), element("dd", content)));
}

function drawPlain(item, old) {
  if (!isText(item)) return textBlock(toJson(item), "code");
  return drawText(newPartOf(item, old), "code");
}

function drawItem(item, old) {
  const message = messageOf(item);
  if (!message) return element("div.message.other", drawValue(item));
  const before = messageOf(old);
  if (before?.role === message.role) message.parts = withNewText(message.parts, before.parts);
  return drawMessage(message);
}

/** A system prompt that stands beside the messages is a text, or blocks that each have one. */
function plainPart(item) {
  const text = pick(item, "text") ?? item;
  return isText(text) ? { kind: "text", value: text } : { kind: "data", value: item };
}

function withNewText(parts, earlier) {
  return parts.map((part, at) =>
    part.kind === "text" ? { ...part, value: newPartOf(part.value, earlier[at]?.value) } : part,
  );
}
