// Turns what was typed into a pattern that ignores case, accents, spacing and the escapes of JSON.
// The same pattern finds a text and marks it, so the two cannot disagree.

const ACCENTS = "[\\u0300-\\u036f]";
const unaccented = (text) => text.normalize("NFD").replace(new RegExp(ACCENTS, "g"), "").normalize("NFC");

let accentedForms;

/** The Latin, Greek and Cyrillic letters that are `letter` with accents. */
function formsOf(letter) {
  if (!accentedForms) {
    const letters = Array.from({ length: 0x2000 - 0xc0 }, (_, at) => String.fromCharCode(0xc0 + at));
    const accented = letters.filter((each) => /\p{L}/u.test(each) && unaccented(each) !== each);
    accentedForms = Map.groupBy(accented, (each) => unaccented(each).toLowerCase());
  }
  return accentedForms.get(letter.toLowerCase())?.join("") ?? "";
}

function piecePattern(piece) {
  if (/\s/.test(piece)) return "(?:\\s|\\\\[nrt])+";
  if (piece[0] === "\\") return `\\\\{${piece.length},${2 * piece.length}}`;
  if (piece === '"') return '\\\\?"';
  if (!/\p{L}/u.test(piece)) return piece.replace(/[$()*+.?[\]^{|}]/, "\\$&");
  // Hangul and kana can be stored as a letter and its parts.
  const parts = piece.normalize("NFD");
  return parts === piece ? `[${piece}${formsOf(piece)}]${ACCENTS}*` : `(?:${piece}|${parts})`;
}

/** A pattern, with one group, that matches any of the texts. */
function patternOf(...texts) {
  const one = (text) => (unaccented(text) || text).match(/\s+|\\+|./gsu).map(piecePattern).join("");
  return new RegExp(`(${texts.map(one).join("|")})`, "iu");
}
