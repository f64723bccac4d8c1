// Draws a chat message, in the forms that the common clients and frameworks give it.

const ROLES = new Map(
  Object.entries({
    system: "system developer",
    user: "user human request",
    assistant: "assistant ai model response reasoning function_call custom_tool_call AIMessageChunk",
    tool: "tool function function_call_output custom_tool_call_output",
  }).flatMap(([role, names]) => names.split(" ").map((name) => [name, role])),
);
const BODY_FIELDS = ["content", "parts", "text", "tool_calls", "function_call", "refusal"];
const IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,[\w+/=-]+$/;

/** The first of the named fields that holds something. */
function pick(dict, ...names) {
  return isDict(dict) ? names.map((name) => dict.get(name)).find((value) => value != null) : undefined;
}

/** {role, label, name, parts}, or undefined if the value is not a message. */
function readMessage(value) {
  if (Array.isArray(value) && value.length === 2 && ROLES.has(value[0])) {
    return { role: ROLES.get(value[0]), label: value[0], parts: [value[1]] };
  }
  if (!isDict(value)) return undefined;
  const wrapped = pick(value, "kwargs", "data");
  if (pick(wrapped, "content") !== undefined) return readMessage(wrapped);
  const kind = pick(value, "role", "kind", "type");
  const role = ROLES.get(kind) ?? (isText(value.get("role")) ? "other" : undefined);
  const isItem = !value.has("role") && isText(kind) && /^reasoning$|_call(_output)?$/.test(kind);
  if (isItem) return { role: role ?? "tool", label: role ?? "tool", parts: [value] };
  if (!role || !BODY_FIELDS.some((name) => value.has(name))) return undefined;

  const thought = pick(value, "reasoning_content", "reasoning", "thinking");
  const content = BODY_FIELDS.flatMap((name) => value.get(name) ?? []);
  // LangChain lists a call both among the content and under tool_calls.
  const ids = new Set();
  const parts = content.filter((part) => {
    const id = isCall(part) ? pick(part, "call_id", "id") : undefined;
    return part !== "" && (id === undefined || (!ids.has(id) && ids.add(id)));
  });
  if (thought)
    parts.unshift(
      new Map([
        ["type", "thinking"],
        ["thinking", thought],
      ]),
    );
  const shownRole = role === "user" && parts.length && parts.every(isResult) ? "tool" : role;
  return {
    role: shownRole,
    label: value.has("role") ? kind : shownRole,
    name: pick(value, "name"),
    instructions: pick(value, "instructions"),
    parts,
  };
}

const kindOf = (part) => asText(pick(part, "part_kind", "type", "kind") ?? "");

function isCall(part) {
  if (!isDict(part)) return false;
  const named = part.has("name") && pick(part, "arguments", "args") !== undefined;
  return (
    named || /(tool.(call|use)|^function|^custom|_call)$/.test(kindOf(part)) || !!pick(part, "function", "functionCall")
  );
}

function isResult(part) {
  return /tool.(result|return)$|_output$|^retry-prompt$/.test(kindOf(part)) || !!pick(part, "functionResponse");
}

function drawMessage({ role, label, name, instructions, parts }) {
  const style = role === "tool" ? "code" : "prose";
  return element(
    `div.message.${role}`,
    element("div.speaker", oneLine(label), isText(name) && element("span", oneLine(name))),
    isText(instructions) && folded("Instructions", () => textBlock(instructions)),
    parts.length ? drawPart(parts, style) : element("p.quiet", "Empty"),
  );
}

function drawPart(part, style) {
  if (isText(part)) return textBlock(part, style);
  if (part instanceof ChangedText) return drawChangedText(part, style);
  if (Array.isArray(part) && part.length) return paged("div.parts", part, (each) => drawPart(each, style), 20);
  if (!isDict(part)) return drawValue(part);
  const kind = kindOf(part);
  if (isResult(part)) return drawResult(pick(part, "functionResponse") ?? part);
  if (isCall(part)) return drawCall(pick(part, "function", "functionCall", "custom") ?? part);
  const image = imageIn(part);
  if (image) return element("img", { src: image, alt: "An image that the model was sent" });
  const text = pick(part, "text", "thinking", "reasoning", "content", "summary", "refusal");
  if (text === undefined) return drawValue(part);
  if (/thinking|reasoning/.test(kind)) return labelled("Reasoning", drawPart(text, "prose"));
  if (kind === "system-prompt") return labelled("System", drawPart(text, "prose"));
  return /^(|.*text|user-prompt|refusal)$/.test(kind) && (kind || part.size === 1)
    ? drawPart(text, style)
    : drawValue(part);
}

const labelled = (label, ...content) => element("div.part", element("div.label", label), content);

function drawCall(call) {
  const name = pick(call, "name", "tool_name");
  if (!isText(name)) return labelled("Calls", drawValue(call));
  const given = pick(call, "arguments", "args", "input");
  return labelled(
    ["Calls ", element("code", marked(oneLine(name)))],
    given !== undefined && drawValue(parseArguments(given)),
  );
}

function drawResult(result) {
  const name = pick(result, "tool_name", "name");
  const failed = result.get("is_error") === true || kindOf(result) === "retry-prompt";
  const content = pick(result, "content", "output", "response") ?? result;
  const isParts = Array.isArray(content) && content.every((part) => pick(part, "type"));
  const label = [failed ? "Error" : "Result", isText(name) && [" of ", element("code", oneLine(name))]];
  return labelled(label, isParts ? drawPart(content, "code") : drawValue(content));
}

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

/** An embedded picture as a data URL. One that lives elsewhere is never fetched. */
function imageIn(part) {
  const holder = pick(part, "source", "image_url", "inlineData", "inline_data") ?? part;
  const type = pick(holder, "media_type", "mime_type", "mimeType");
  const bytes = pick(holder, "data", "base64");
  const embedded = isText(type) && isText(bytes) ? `data:${type};base64,${bytes}` : undefined;
  const url = embedded ?? (isText(holder) ? holder : pick(holder, "url"));
  return isText(url) && IMAGE.test(url) ? url.replaceAll("-", "+").replaceAll("_", "/") : undefined;
}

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
