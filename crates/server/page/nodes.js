// Turns data into DOM nodes. Data only ever becomes text nodes, and the address of an http(s) link.

import { ExactNumber } from "./api.js";

const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", "#x27": "'" };
const MAX_MARKS = 2000;
/** The characters of which words are made, in scripts that put spaces between them. */
const LETTER = "[\\p{sc=Latin}\\p{sc=Greek}\\p{sc=Cyrillic}\\p{sc=Arabic}\\p{sc=Hebrew}\\p{M}\\p{N}]";
/** The start of a word that has been cut. A longer run of letters is hardly a word, and may be cut. */
const STUMP = new RegExp(`(?<!${LETTER})${LETTER}{1,30}$`, "u");
const STARTS_WITH_LETTER = new RegExp(`^${LETTER}`, "u");

export const part = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export function asText(value, indent) {
  const isNested = typeof value === "object" && !(value instanceof ExactNumber);
  return isNested ? JSON.stringify(value, null, indent) : String(value);
}

/** At most `length` characters and `…`, cut between words where it can be. */
export function shortened(text, length) {
  if (text.length <= length) return text;
  const start = text.slice(0, length).toWellFormed();
  const whole = STARTS_WITH_LETTER.test(text.slice(length, length + 2)) ? start.replace(STUMP, "") : start;
  return `${whole.trimEnd() || start}…`;
}

export function counted(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

/** A link if `text` is a web address. Anything else, `javascript:` included, stays text. */
export function linked(text, shown = text) {
  if (!/^https?:\/\/\S+$/i.test(text) || !URL.canParse(text)) return shown;
  return element("a", { href: text, target: "_blank", rel: "noopener noreferrer nofollow" }, shown);
}

/** The pieces of a `_snippet`: plain text at even places, matches at odd ones. */
export function snippetPieces(snippet) {
  const unescaped = (piece) => piece.replace(/&(amp|lt|gt|quot|#39|#x27);/g, (_, name) => ENTITIES[name]);
  return String(snippet ?? "").split(/<\/?mark>/).map(unescaped);
}

/** Drops the link targets and table rules that crowd a snippet of Markdown. A target with a match in it stays. */
export function withoutMarkdown(snippet) {
  return snippet.replace(/!?\[([^[\]]*)\]\([^\s<)]*\)/g, "$1").replace(/(?: (?:\||#+|-{3,})(?= ))+/g, " ·");
}

export function marked(pieces) {
  return pieces.map((piece, place) => (piece && place % 2 ? element("mark", {}, piece) : piece));
}

/** Finds the `words` where they stand whole; and the `typed` ones, of which those that end in `*` are prefixes. */
export function wordPattern(words, typed) {
  const escaped = (word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const asTyped = (word) => (word.endsWith("*") ? `${escaped(word.slice(0, -1))}${LETTER}*` : escaped(word));
  const choices = [...words.map(escaped), ...typed.map(asTyped)].sort((a, b) => b.length - a.length);
  return choices.length > 0 ? new RegExp(`(?<!${LETTER})(${choices.join("|")})(?!${LETTER})`, "iu") : null;
}

/** Marks what a `wordPattern` finds in `text`. */
export function highlighted(text, pattern) {
  if (!pattern) return [text];
  const pieces = text.split(pattern);
  return marked([...pieces.slice(0, 2 * MAX_MARKS), pieces.slice(2 * MAX_MARKS).join("")]);
}
