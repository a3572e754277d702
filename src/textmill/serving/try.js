// The page at `/`: a form for the model's columns, which is classified as you type.
import { showAnswer } from "./answer.js";
import { request } from "./client.js";
import { writingDirection } from "./direction.js";
import { byId, element } from "./element.js";

const PAUSE_MS = 150;
const SLOW_MS = 1000;
const POLL_MS = 2000;
const WELCOME = "The label, the scores and the words that matter appear as you type.";

const typed = new Map(); // by column, so that it outlasts a change of model
let key = "";
let models = [];
let model; // the entry of `models` that the form was built for
let explained; // the class whose words the user asked for
let editing; // the box that the user is typing in
let pending = new AbortController();
let failed = false; // the last request failed, and not because of its input

const boxes = (id) => [...byId(id).querySelectorAll("textarea, input")];

function showError(message) {
  if (byId("error").textContent !== message) byId("error").textContent = message; // or it is announced again
  byId("error").hidden = !message;
}

function showHint(hint) {
  byId("hint").textContent = hint;
  byId("hint").hidden = !hint;
  byId("result").hidden = Boolean(hint);
}

function showFailure(error) {
  failed = true;
  showHint("There is no answer yet. The page will keep trying.");
  byId("unlock").hidden = error.status !== 401;
  if (error.status !== 401) return showError(error.message);
  byId("workbench").hidden = true;
  showError(key && error.message);
}

// Follows a promotion or a rollback, and recovers from a failure.
async function refresh() {
  const asked = key;
  try {
    models = await request("models", { key });
  } catch (error) {
    return asked === key && showFailure(error);
  }
  const names = models.map(({ name }) => name);
  if (String(names) !== String([...byId("model").options].map(({ value }) => value))) {
    byId("model").replaceChildren(...names.map((name) => new Option(name, name, false, name === model?.name)));
  }
  byId("model").hidden = names.length === 1;
  byId("name").hidden = names.length > 1;
  byId("unlock").hidden = true;
  byId("workbench").hidden = false;
  if (chooseModel() || failed) classify();
}

// Returns whether the model changed.
function chooseModel() {
  const before = model;
  model = models[byId("model").selectedIndex];
  const differs = (...fields) => fields.some((each) => JSON.stringify(before?.[each]) !== JSON.stringify(model[each]));
  if (differs("text", "features")) showForm(before);
  if (differs("classes")) explained = undefined;
  document.title = `${model.name} · textmill`;
  byId("name").textContent = model.name;
  byId("version").textContent = `version ${model.version}`;
  return differs("name", "version", "text", "features", "classes");
}

function showForm(before) {
  const { text, features, defaults, example } = model;
  const focused = byId("ask").querySelector(":focus")?.name;
  if (before && !text.some((column) => before.text.includes(column))) typed.set(text[0], typed.get(before.text[0]));
  const labelled = (column, caption, tag, properties) => {
    const value = typed.get(column) ?? "";
    const box = element(tag, { name: column, value, dir: writingDirection(value), ...properties });
    return element("label", {}, element("bdi", {}, column), caption, box);
  };
  byId("texts").replaceChildren(
    ...text.map((column) => labelled(column, "", "textarea", { rows: 6, placeholder: "Type or paste a text" })),
  );
  byId("features").replaceChildren(
    ...Object.entries(features).map(([column, kind]) => {
      const caption = element("small", {}, ["date", "time"].includes(kind) ? `like ${example[column]}` : kind);
      return labelled(column, caption, "input", { placeholder: defaults[column] });
    }),
  );
  byId("more").hidden = !boxes("features").length;
  byId("more").open ||= boxes("features").some((box) => box.value);
  (boxes("ask").find((box) => box.name === focused) ?? boxes("texts")[0]).focus();
}

// Drops the request that is under way, and fades its predecessor's answer, which is out of date.
function invalidate() {
  pending.abort();
  pending = new AbortController();
  byId("result").ariaBusy = true;
  return pending.signal;
}

function after(milliseconds, signal, action) {
  return setTimeout(() => signal.aborted || action(), milliseconds);
}

async function classify() {
  const signal = invalidate();
  const text = boxes("texts").map((box) => box.value).join("\n");
  const given = [...boxes("texts"), ...boxes("features").filter((box) => box.value.trim())];
  const body = {
    rows: [Object.fromEntries(given.map((box) => [box.name, box.value]))],
    fill_missing: true,
    explain: true,
    explain_label: explained,
    log: false,
  };
  const path = `models/${encodeURIComponent(model.name).replaceAll("%2F", "/")}/predict`;
  const slow = after(SLOW_MS, signal, () => showHint("Waiting for the server…"));
  failed = false;
  const reply = text.trim() ? await request(path, { body, key, signal }).catch((error) => error) : undefined;
  clearTimeout(slow);
  if (signal.aborted) return;
  for (const box of boxes("features")) box.ariaInvalid = box.name === reply?.column && box !== editing;
  if (reply instanceof Error) return [400, 413].includes(reply.status) ? showRefusal(reply) : showFailure(reply);
  if (reply && reply.version !== model.version) await refresh(); // which asks again if the model has changed
  if (signal.aborted) return;
  showError("");
  showHint(reply ? "" : WELCOME);
  byId("result").ariaBusy = false;
  if (reply) showAnswer(model, text, reply.predictions[0]);
}

async function showRefusal({ column, message }) {
  const { signal } = pending;
  await refresh(); // the model may read other columns by now
  if (signal.aborted || failed) return;
  const unfinished = column !== undefined && column === editing?.name;
  showHint(unfinished ? `Waiting for the rest of “${column}”.` : "There is no answer for this input.");
  showError(unfinished ? "" : message.replace(/^rows: /, ""));
  byId("more").open ||= column !== undefined;
}

async function poll() {
  if (!document.hidden && byId("unlock").hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

byId("ask").addEventListener("input", ({ target }) => {
  if (target === byId("model")) return;
  editing = target;
  typed.set(target.name, target.value);
  target.dir = writingDirection(target.value);
  if (target.matches("textarea")) explained = undefined;
  after(PAUSE_MS, invalidate(), classify);
});
for (const done of ["change", "focusout"]) {
  byId("features").addEventListener(done, () => {
    if (!editing) return;
    editing = undefined;
    if (byId("result").hidden) classify(); // now a value that cannot be read is an error
  });
}
byId("model").addEventListener("change", () => chooseModel() && classify());
byId("scores").addEventListener("click", ({ target }) => {
  explained = target.closest(".score")?.value ?? explained;
  classify();
});
byId("ask").addEventListener("submit", (event) => event.preventDefault());
byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  key = byId("key").value.trim();
  refresh();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
poll();
