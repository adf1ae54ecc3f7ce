// Talks to the collector. URLs are relative, so that the page works under a proxy's path prefix.

import { query } from "./address.js";

const TIMEOUT_MS = 30_000;
const GATEWAY_ERRORS = [502, 503, 504];

export class Refusal extends Error {
  constructor(status, { error, candidates }) {
    super(error ?? `the answer was HTTP ${status}`);
    this.status = status;
    this.candidates = candidates ?? [];
    this.isUnreachable = status === 0 || GATEWAY_ERRORS.includes(status);
  }
}

export async function call(path, options = {}) {
  let reply, body;
  try {
    reply = await fetch(path, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
    body = await reply.json();
  } catch {
    throw reply?.ok === false
      ? new Refusal(reply.status, {})
      : new Refusal(0, { error: "it does not answer" });
  }
  if (!reply.ok) throw new Refusal(reply.status, body);
  return body;
}

export function ask(question, parameters = {}) {
  return call(`api/v1/${question}${query(parameters)}`);
}
