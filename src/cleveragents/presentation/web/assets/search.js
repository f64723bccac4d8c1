// Finds the decisions that hold some words.

const fold = (text) =>
  text
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();

const SEARCHED = "type question userSaid choice alternatives rationale reasoning reason actor result error".split(" ");
let searchIndex;

function wordsIn(value) {
  if (isDict(value) || Array.isArray(value)) return Array.from(value, wordsIn).join("\n");
  return value === undefined ? "" : asText(value);
}

/** A decision is found by all that it holds, and by the text that first reached the model at its step. */
function searchText(decision) {
  if (!searchIndex) {
    const seen = new Set();
    searchIndex = decisions.map((each) => {
      const texts = [...SEARCHED, "artifacts", "metadata"].map((column) => wordsIn(read(each, column)));
      collectNewText(each.cells.context, seen, texts);
      return fold(`${each.id} ${texts.join("\n")}`);
    });
  }
  return searchIndex[decision.place];
}

/** "#12" names a decision by its number; any other word must occur in it. */
function matches(decision, words) {
  return words.every((word) => word === `#${decision.sequence}` || searchText(decision).includes(word));
}
