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

/** What is being searched for, as a pattern with one group; null if there is nothing. */
let sought = null;

/** The text in pieces, with masks and search hits marked. */
function marked(text) {
  const masks = (piece) =>
    piece
      .split(/(\[masked (?:token|password|credential|private key)\])/)
      .map((part, index) => (index % 2 ? element("span.mask", part) : part));
  if (!sought) return masks(text);
  return text.split(sought).flatMap((piece, index) => (index % 2 ? element("mark", masks(piece)) : masks(piece)));
}

/** Gives the focus to something that is no control, so that the keys go on from there. */
function focusQuietly(node) {
  if (node.tabIndex < 0) node.tabIndex = -1;
  node.focus({ preventScroll: true });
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
