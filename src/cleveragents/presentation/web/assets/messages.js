// Draws a chat message from the parts that messages.py packs; its docstring gives the format.

const IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,[\w+/=-]+$/;

/** {role, label, name, parts}, or undefined if the value is not a message. */
function messageOf(value) {
  if (!isMessage(value)) return undefined;
  const [role, parts, ownRole, name] = packedMessages.get(value);
  return { role, label: unpack(ownRole) ?? role, name: unpack(name), parts: parts.map(unpackPart) };
}

function unpackPart([kind, value, name, inner = []]) {
  return { kind, value: unpack(value), name: unpack(name), inner: inner.map(unpackPart) };
}

/** `parts` may leave out text that an earlier step had; `allParts` is what gets copied. */
function drawMessage({ role, label, name, parts }, allParts) {
  const copy = copyButton(() => partsText(allParts), "Copy", "Copy this message");
  return element(
    `div.message.${role}`,
    element("div.speaker", oneLine(label), name && element("span", oneLine(name)), copy),
    drawParts(parts, role === "tool" ? "code" : "prose"),
  );
}

function drawParts(parts, style) {
  if (!parts.length) return element("p.quiet", "Empty");
  return paged("div.parts", parts, (part) => drawPart(part, style), 20, contentOf);
}

const contentOf = ({ name, value, inner = [] }) => [name, value?.runs ?? value, inner.map(contentOf)];

/** A message as plain text, under who said it. */
const spokenText = ({ label, name, parts }) => `[${label}${name ? ` ${name}` : ""}]\n${partsText(parts)}`;
const partsText = (parts) => parts.map(partText).join("\n");

function partText({ kind, value, name, inner }) {
  switch (kind) {
    case "text":
    case "data":
      return asText(value);
    case "call":
      return `Calls ${name ?? "a tool"}${value == null ? "" : ` ${asText(value)}`}`;
    case "result":
    case "error":
      return `${kind === "error" ? "Error" : "Result"}${name ? ` of ${name}` : ""}:\n${partsText(inner)}`;
    case "image":
      return name || value.startsWith("data:") ? "(an image)" : value;
    default:
      return `(${kind}) ${asText(value)}`;
  }
}

function drawPart({ kind, value, name, inner }, style) {
  const tool = () => element("code", marked(oneLine(name)));
  switch (kind) {
    case "text":
      return drawText(value, style);
    case "reasoning":
      return labelled("Reasoning", textBlock(value));
    case "refusal":
      return labelled("Refusal", textBlock(value));
    case "system":
      return labelled("System", textBlock(value));
    case "instructions":
      return folded("Instructions", () => textBlock(value), value);
    case "call":
      return labelled(["Calls ", name && tool()], value != null && drawValue(parseArguments(value)));
    case "result":
    case "error":
      return labelled([kind === "error" ? "Error" : "Result", name && [" of ", tool()]], drawParts(inner, "code"));
    case "image":
      return drawImage(name ? `data:${name};base64,${value}` : value);
    default:
      return drawValue(value);
  }
}

const labelled = (label, ...content) => element("div.part", element("div.label", label), content);

/** Arguments come as JSON text. They stay so if parsing could round a number. */
function parseArguments(given) {
  if (!isText(given) || !given.startsWith("{") || /[:,[]\s*-?[\d.]{16}/.test(given)) return given;
  try {
    const isObject = (value) => value && typeof value === "object" && !Array.isArray(value);
    return JSON.parse(given, (_, value) => (isObject(value) ? new Map(Object.entries(value)) : value));
  } catch {
    return given;
  }
}

/** Only the kinds of picture that can neither run a script nor fetch anything are drawn. */
function drawImage(url) {
  if (!IMAGE.test(url)) return drawValue(url);
  const src = url.replaceAll("-", "+").replaceAll("_", "/");
  return element("img", { src, alt: "An image that the model was sent" });
}

const drawText = (text, style) => (text instanceof ChangedText ? drawChangedText(text, style) : textBlock(text, style));

/** A long text of which only some lines are new: strings, between counts of the characters left out. */
class ChangedText {
  constructor(runs) {
    this.runs = runs;
  }
}

function drawChangedText({ runs }, style) {
  const draw = (run) =>
    isText(run) ? textBlock(run, style) : element("div.skipped", `${counted(run, "character")} as before`);
  return paged("div.parts", runs, draw, 20);
}
