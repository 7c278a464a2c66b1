// Turns data into DOM nodes. Data only ever becomes text nodes, and the address of an http(s) link.

import { ExactNumber } from "./api.js";

const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", "#x27": "'" };
const MAX_MARKS = 2000;

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export function asText(value, indent) {
  const isNested = typeof value === "object" && !(value instanceof ExactNumber);
  return isNested ? JSON.stringify(value, null, indent) : String(value);
}

export function shortened(text, length) {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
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

/** Marks the `words` that the server marked elsewhere, where they stand whole in `text`. */
export function highlighted(text, words) {
  if (words.length === 0) return [text];
  const letter = "[\\p{sc=Latin}\\p{sc=Greek}\\p{sc=Cyrillic}\\p{N}]";
  const choices = [...words].sort((a, b) => b.length - a.length).map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const pieces = text.split(new RegExp(`(?<!${letter})(${choices.join("|")})(?!${letter})`, "iu"));
  return marked([...pieces.slice(0, 2 * MAX_MARKS), pieces.slice(2 * MAX_MARKS).join("")]);
}
