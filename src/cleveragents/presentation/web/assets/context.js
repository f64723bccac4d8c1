// "What the model saw": what was new at a step, the whole conversation, or the JSON.

const CONTEXT_VIEWS = { new: "New", whole: "Whole", json: "JSON" };

const contextHeading = (decision) => (isOfPerson(decision) ? "Details" : "What the model saw");

const section = (heading, ...content) => element("section", element("h3", heading), content);

function drawContext(decision) {
  if (!hasContext(decision) && !decision.cells.contextDamaged) return undefined;
  const part = element("section", { id: "context" });
  fillContext(part, decision);
  return part;
}

/** Draws the context into `part`, once it is here. */
function fillContext(part, decision) {
  const say = (...words) => part.replaceChildren(element("h3", contextHeading(decision)), ...words);
  if (decision.cells.contextDamaged)
    return say(element("p.notice.failed", "This context is damaged and cannot be shown."));
  if (!hasContext(decision)) return say(element("p.quiet", "This context is no longer stored."));
  const coming = source.fetchContexts(decision);
  if (!coming) return part.replaceChildren(...drawViews(decision));
  say(element("p.quiet", { role: "status" }, "Loading…"));
  function arrive() {
    if (!part.isConnected) return;
    fillContext(part, decision);
    part.dispatchEvent(new Event("contextdrawn", { bubbles: true }));
  }
  const retry = () => (focusQuietly(part), fillContext(part, decision));
  coming.then(arrive, (error) => say(drawLoadFailure("This context could not be loaded.", error, retry)));
}

function drawLoadFailure(words, error, retry) {
  const button = element("button.link", { onclick: retry }, "Try again");
  return element("p.notice.failed", { role: "alert" }, element("span", `${words} ${error.message} `, button));
}

function drawViews(decision) {
  const cache = new Map();
  const value = unpack(decision.cells.context, cache);
  const sectionsAt = ({ cells }) => sectionsOf(unpack(cells.context, cache));
  const views = {
    new() {
      const news = newsOf(decision, traceContexts(), sectionsAt);
      return { summary: describeNews(decision, news), content: drawSections(news.changed) };
    },
    whole() {
      const sections = sectionsOf(value);
      const chats = sections.filter(({ isChat }) => isChat);
      return {
        summary: chats.length > 0 && counted(sizeOf(chats), "message"),
        content: drawSections(sections),
        copy: copyButton(() => sectionsText(sections), chats.length ? "Copy conversation" : "Copy all"),
      };
    },
    json: () => ({ content: textBlock(toJson(value), "code"), copy: copyButton(() => toJson(value), "Copy JSON") }),
  };
  const body = element("div.context");
  const buttons = Object.entries(CONTEXT_VIEWS).map(([view, label]) =>
    element("button", { "data-view": view, onclick: () => show(view) }, label),
  );
  function show(view) {
    for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.view === view);
    const { summary, content, copy } = views[view]();
    const tools = element("div.context-tools", element("p.quiet", summary), expandButton(content), copy);
    body.replaceChildren(tools, content);
    openings.set(body, { state: () => view, restore: (earlier) => earlier === view || show(earlier) });
  }
  show(isOfPerson(decision) ? "whole" : "new");
  return [element("h3", contextHeading(decision), element("span.switch", buttons)), body];
}

/** It stays when there is nothing left to expand, so that the focus does. */
function expandButton(content) {
  if (!content.querySelector(CLOSED)) return undefined;
  const button = element("button.link.expand", { onclick: expand }, "Expand all");
  function expand() {
    expandAll(content);
    button.textContent = "All expanded";
    button.setAttribute("aria-disabled", true);
  }
  openings.set(button, { state: () => button.hasAttribute("aria-disabled"), restore: (was) => was && expand() });
  return button;
}

const sizeOf = (sections) => sections.reduce((count, { items }) => count + items.length, 0);

function describeNews(decision, { first, since, sections, changed, added, gone }) {
  const same = first !== decision && ["The same context as ", linkTo(first), ". "];
  if (!since) return same || "All of it is new.";
  const hasChat = sections.some(({ isChat }) => isChat);
  const size = (some) => sizeOf(some.filter(({ isChat }) => isChat || !hasChat));
  const kept = size(sections) - size(changed);
  return [
    same,
    added ? "New since " : "Nothing new since ",
    linkTo(since),
    kept > 0 && `; ${counted(kept, hasChat ? "message" : "part")} as before`,
    gone > 0 && `; ${number(gone)} dropped`,
    ".",
  ];
}

/** A context as plain text, for the clipboard. */
function sectionsText(sections) {
  const itemText = (item) => (isMessage(item) ? spokenText(messageOf(item)) : asText(item));
  const text = ({ name, isChat, items }) => (name && !isChat ? `[${name}]\n` : "") + items.map(itemText).join("\n\n");
  return sections.map(text).join("\n\n");
}

function drawSections(sections) {
  return paged("div.conversation", sections, drawSection, 40, ({ name, items }) => [name, items]);
}

function drawSection({ name, isList, isChat, items, replaced = [] }) {
  const each = (draw) => paged("div.conversation", items, (item, at) => draw(item, replaced[at]), 40);
  if (isChat || (!name && isMessage(items[0]))) return each(drawItem);
  if (isList && isToolList(items, name)) {
    const names = items.map((tool) => asText(pick(pick(tool, "function") ?? tool, "name", "type") ?? "?"));
    return folded(`${counted(items.length, "tool")}: ${oneLine(names.join(", "))}`, () => each(drawValue), items);
  }
  if (/(^|\.)(system|system_prompt|instructions)$/.test(name)) {
    const partsOf = (item) => messageOf(item)?.parts ?? [item].flat().map(plainPart);
    const parts = items.flatMap((item, at) => withNewText(partsOf(item), partsOf(replaced[at])));
    return drawMessage({ role: "system", label: name, parts }, items.flatMap(partsOf));
  }
  const content = isList ? each(drawPlain) : drawPlain(items[0], replaced[0]);
  if (!name) return content;
  return element("dl.fields.setting", element("div", element("dt", marked(oneLine(name))), element("dd", content)));
}

function drawPlain(item, old) {
  const news = newPartOf(item, old);
  return news instanceof ChangedText ? drawChangedText(news, "code") : valueBlock(item);
}

function drawItem(item, old) {
  const message = messageOf(item);
  if (!message) return element("div.message.other", drawValue(item));
  const before = messageOf(old);
  const parts = before?.role === message.role ? withNewText(message.parts, before.parts) : message.parts;
  return drawMessage({ ...message, parts }, message.parts);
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
