// Calls to the server. Paths are relative, so the page works under a proxy's prefix.

const TOKEN = "tatami-token";

export class Refusal extends Error {
  constructor(status, { error, hint }) {
    super(hint ? `${error}. Hint: ${hint}` : error);
    this.status = status;
  }
}

export const WRONG_TOKEN = new Refusal(401, { error: "that is the wrong token" });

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

/** What to tell the user about a call that failed. */
export function explained(error) {
  const message = error instanceof Refusal ? error.message : "the server does not answer";
  return message[0].toUpperCase() + message.slice(1);
}

/** Keeps `token` for later calls. False if no server could have it: a header may not even be able to carry it. */
export function rememberToken(token) {
  const isPossible = /^[!-~]+$/.test(token);
  if (isPossible) sessionStorage.setItem(TOKEN, token);
  return isPossible;
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
}

export function address(route, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined)));
  return query ? `${route}?${query}` : route;
}

export function call(route, parameters, signal) {
  return send(address(route, parameters), { signal });
}

export function post(route, body, signal) {
  return send(route, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal });
}

async function send(target, request) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = { ...request.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(target, { ...request, headers });
  const isJson = response.headers.get("Content-Type") === "application/json";
  const body = isJson ? JSON.parse(await response.text(), keepDigits) : { error: `the answer was ${response.status}` };
  if (!response.ok) throw new Refusal(response.status, body);
  return body;
}
