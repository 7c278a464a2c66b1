// A column of numbers or times as bars. A bar narrows the rows to its range, which is then drawn in finer bars.

import { joined, rangeOf } from "./clauses.js";
import { literal, nameInFilter } from "./filters.js";
import { asText, counted, element } from "./nodes.js";
import { section } from "./section.js";

/** As in the style sheet. So few bars leave each the 44 px that a finger needs. */
const forFingers = matchMedia("(pointer: coarse), (max-width: 36rem)");
const FINGER_BARS = 5;

/** `answer` is the column's entry in an answer's `histograms`. */
export function histogram(column, answer, where, actions) {
  const clear = () => actions.refilter((filter) => joined(rangeOf(filter, column).rest));
  const hasRange = rangeOf(where, column).bounds.length > 0;
  const buckets = answer ? bucketsOf(answer) : [];
  const highest = Math.max(0, ...buckets.map((bucket) => bucket.count));
  if (highest === 0) return hasRange ? section(column, clear) : null;

  const label = labeller(answer.edges);
  const ends = [buckets[0].low, buckets.at(-1).high].map((edge) => element("span", {}, label(edge)));
  const caption = element("div", { className: "axis", ariaHidden: "true" }, ends);
  const bar = ({ low, high, count, width }) => {
    if (count === 0) return widened(element("span", {}), width);
    const range = `${label(low)} to under ${label(high)}`;
    const name = nameInFilter(column);
    const bounds = [`${name} >= ${literal(column, low)}`, `${name} < ${literal(column, high)}`];
    const onclick = () => actions.refilter((filter) => joined([...rangeOf(filter, column).rest, ...bounds]));
    const button = element("button", { ariaLabel: `${range}: ${counted(count, "row")}`, tabIndex: -1, onclick });
    button.style.setProperty("--share", `${(100 * count) / highest}%`);
    button.onfocus = button.onmouseenter = () => caption.replaceChildren(button.ariaLabel);
    button.onblur = button.onmouseleave = () => caption.replaceChildren(...ends);
    return widened(button, width);
  };
  const bars = element("div", { className: "bars", role: "toolbar", ariaLabel: column.name }, buckets.map(bar));
  bars.querySelector("button").tabIndex = 0;
  bars.onkeydown = moveAlong;
  return section(column, hasRange && clear, bars, caption);
}

function widened(bar, width) {
  bar.style.flexGrow = width;
  return bar;
}

/** For fingers, neighbours are joined. A bucket's `width` is how many of the server's it has. */
function bucketsOf({ edges, counts }) {
  const step = forFingers.matches ? Math.ceil(counts.length / FINGER_BARS) : 1;
  const buckets = [];
  for (let start = 0; start < counts.length; start += step) {
    const end = Math.min(start + step, counts.length);
    const count = counts.slice(start, end).reduce((sum, one) => sum + one);
    buckets.push({ low: edges[start], high: edges[end], count, width: end - start });
  }
  return buckets;
}

/** Writes an edge without the end that all times among `edges` share, such as midnight or the first of January. */
function labeller(edges) {
  if (typeof edges[0] !== "string") return (edge) => asText(edge).replace(/\.0$/, "");
  const local = (edge) => edge.replace("T", " ").replace(/(Z|[+-]\d\d:\d\d)$/, "");
  const endings = [/-01-01( 00:00:00)?$/, /-01( 00:00:00)?$/, / 00:00:00$/, /:00$/];
  const shared = endings.find((ending) => edges.every((edge) => ending.test(local(edge))));
  return (edge) => (shared ? local(edge).replace(shared, "") : local(edge));
}

/** The bars are one stop for the Tab key, and the arrows move among them. */
function moveAlong(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  event.stopPropagation();
  const bars = [...event.currentTarget.querySelectorAll("button")];
  const next = bars[bars.indexOf(event.target) + step];
  if (!next) return;
  for (const bar of bars) bar.tabIndex = bar === next ? 0 : -1;
  next.focus();
}
