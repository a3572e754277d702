// Requests to the server. A failure is an Error with a message that a person can act on.
const TIMEOUT_SECONDS = 15;

// The response's status and text. `body` is JSON as text, and makes it a POST.
export async function send(path, { body, key = "", signal } = {}) {
  const odd = key.match(/[^ -~]/u);
  if (odd) throw Object.assign(new Error(`A key cannot hold the character ${odd[0]}. Paste it again.`), { status: 401 });
  const timeout = AbortSignal.timeout(1000 * TIMEOUT_SECONDS);
  try {
    const response = await fetch(path, {
      method: body === undefined ? "GET" : "POST",
      headers: { "Content-Type": "application/json", ...(key && { "X-API-Key": key }) },
      body,
      cache: "no-store", // or going back to the page would reuse an old response
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    return { status: response.status, text: await response.text() };
  } catch {
    throw new Error(
      timeout.aborted ? `The server did not answer within ${TIMEOUT_SECONDS} seconds.` : "The server cannot be reached.",
    );
  }
}

// The response's JSON. An error has the response's `status`, and the fields of its body.
export async function request(path, { body, ...options } = {}) {
  const { status, text } = await send(path, { body: JSON.stringify(body), ...options });
  const answer = parsed(text);
  if (status < 400 && answer) return answer;
  if (!answer?.error_code) throw new Error(`The server cannot be reached. A proxy answered with status ${status}.`);
  const message = status === 401 ? "That key is not right." : answer.message;
  throw Object.assign(new Error(), answer, { status, message });
}

export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
