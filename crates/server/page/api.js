// Calls to the server. Paths are relative, so the page works under a proxy's prefix.

const TOKEN = "tatami-token";

export class Refusal extends Error {
  constructor(status, { error, hint }) {
    super(hint ? `${error}. Hint: ${hint}` : error);
    this.status = status;
  }
}

/** A number kept as it was written, because JavaScript would round it. */
export class ExactNumber {
  constructor(source) {
    this.source = source;
  }

  toString() {
    return this.source;
  }

  toJSON() {
    return JSON.rawJSON(this.source);
  }
}

function keepDigits(_name, value, context) {
  return typeof value === "number" && context && String(value) !== context.source
    ? new ExactNumber(context.source)
    : value;
}

export function rememberToken(token) {
  sessionStorage.setItem(TOKEN, token);
}

export function address(route, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined)));
  return query ? `${route}?${query}` : route;
}

export async function call(route, parameters, signal) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(address(route, parameters), { headers, signal });
  const isJson = response.headers.get("Content-Type") === "application/json";
  const body = isJson ? JSON.parse(await response.text(), keepDigits) : { error: `the answer was ${response.status}` };
  if (!response.ok) throw new Refusal(response.status, body);
  return body;
}

/** A column's name, as `columns` and `where` read it. */
export function quoted(name) {
  return `"${name.replaceAll('"', '""')}"`;
}

const KEYWORDS = /^(and|or|not|in|is|null|like|ilike|between|true|false|match|escape|date|time|timestamp|nan)$/;

/** The filter that keeps the rows with this value, if there is a short one. */
export function equality(name, value) {
  const column = /^[a-z_][a-z0-9_]*$/.test(name) && !KEYWORDS.test(name) ? name : quoted(name);
  if (value === null) return `${column} IS NULL`;
  // A text box cannot hold a line break.
  if (typeof value === "string") return /^.{0,200}$/.test(value) ? `${column} = '${value.replaceAll("'", "''")}'` : null;
  return typeof value !== "object" || value instanceof ExactNumber ? `${column} = ${value}` : null;
}
