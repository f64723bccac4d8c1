// Building elements. Recorded text only ever becomes a text node; the page's policy forbids parsing HTML.

const byId = (id) => document.getElementById(id);

// Characters that would hide text or reorder it are spelled out. page.py defines UNSAFE ahead of this file.
function visible(text) {
  return text.replace(UNSAFE, (character) => {
    const code = character.codePointAt(0);
    return code < 32 ? String.fromCharCode(0x2400 + code) : `⟨U+${code.toString(16).toUpperCase()}⟩`;
  });
}

/** element("p.note", {title: "…"}, children…). Children that are false, null or "" are left out. */
function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key.startsWith("on")) node[key] = value;
      else if (value !== undefined) node.setAttribute(key, value);
    }
  }
  for (const child of children.flat(3)) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("class", "icon");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "use")).setAttribute("href", `#icon-${name}`);
  return svg;
}

const number = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const oneLine = (text) => text.slice(0, 400).replace(/\s+/g, " ").trim();
const clock = (time) => new Date(time).toISOString().slice(11, 19);
const moment = (time) => `${new Date(time).toISOString().slice(0, 10)} ${clock(time)} UTC`;

function duration(milliseconds) {
  if (milliseconds < 1000) return `${milliseconds} ms`;
  if (milliseconds < 59950) return `${(milliseconds / 1000).toFixed(1)} s`;
  const seconds = Math.round(milliseconds / 1000);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${number(days)} d ${hours % 24} h`;
  return hours ? `${hours} h ${minutes % 60} min` : `${minutes} min ${seconds % 60} s`;
}

/** The words being searched for, as a pattern with one group; null if there are none. */
let sought = null;

/** The text in pieces, with masks and search hits marked. */
function marked(text) {
  const hits = (piece) =>
    sought ? piece.split(sought).map((part, index) => (index % 2 ? element("mark", part) : part)) : piece;
  return text
    .split(/(\[masked (?:token|password|credential|private key)\])/)
    .flatMap((piece, index) => (index % 2 ? element("span.mask", piece) : hits(piece)));
}

const SHORT_TEXT = { lines: 14, characters: 1600 };
const MORE_TEXT = 200_000;

/** A block of text. A long one starts short, since laying out megabytes would freeze the page. */
function textBlock(text, kind = "prose") {
  const opening = text.slice(0, SHORT_TEXT.characters).split("\n", SHORT_TEXT.lines).join("\n").length;
  const firstHit = sought ? text.slice(0, MORE_TEXT).search(sought) : -1;
  const body = element(`div.text.${kind}`);
  const more = element("button.link.more", { onclick: () => reveal(MORE_TEXT) });
  let shown = 0;
  function reveal(length) {
    let end = text.length - shown - length < 200 ? text.length : shown + length;
    if (text.codePointAt(end - 1) > 0xffff) end += 1;
    body.append(element("span", marked(text.slice(shown, end))));
    shown = end;
    more.textContent = `Show more (${counted(text.length - shown, "character")})`;
    if (shown === text.length) more.remove();
  }
  const block = element("div.block", body, more);
  reveal(Math.max(opening, firstHit < 0 ? 0 : firstHit + 200));
  return block;
}

/** A list that draws `first` items at once and the rest on request. */
function paged(name, items, draw, first) {
  const more = element("button.link.more", { onclick: () => reveal(1000) });
  const list = element(name, more);
  let shown = 0;
  function reveal(count) {
    more.before(...items.slice(shown, shown + count).map(draw));
    shown += count;
    more.textContent = `Show more (${number(items.length - shown)})`;
    if (shown >= items.length) more.remove();
  }
  reveal(items.length <= first + 2 ? items.length : first);
  return list;
}

/** A section that draws its content when it is first opened. */
function folded(summary, draw) {
  const details = element("details.fold", element("summary", summary));
  details.addEventListener("toggle", () => details.append(draw()), { once: true });
  return details;
}

/** Tells a screen reader. */
const announce = (words) => void (byId("announcement").textContent = words);

/** Where the clipboard's own interface is missing or refused, as in a frame, the older command still works. */
async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const fill = (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault());
    document.addEventListener("copy", fill);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return copied;
  }
}

const COPIED_FOR = 2000;

/** A button that copies what `textOf()` gives when it is pressed. `description` says what, if the label does not. */
function copyButton(textOf, label = "Copy", description = undefined) {
  const button = element("button.link.copy", { onclick: copy, title: description, "aria-label": description }, label);
  let timer;
  async function copy() {
    const verdict = (await copyText(textOf())) ? "Copied" : "The browser refused to copy";
    button.textContent = verdict;
    announce(verdict);
    clearTimeout(timer);
    timer = setTimeout(() => (button.replaceChildren(label), announce("")), COPIED_FOR);
  }
  return button;
}
