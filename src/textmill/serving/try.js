import { element } from "./element.js";

const PAUSE_MS = 150;
const SHOWN_SCORES = 8;
const MARKED_CHARACTERS = 3000;
// As the server cuts a text into words: at spaces, and around each Chinese or Japanese character.
const WORD_BREAKS = /(\s+|[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}])/u;
const WITHHELD = {
  unsure: "No answer: the model is not sure",
  unfamiliar: "No answer: this is unlike the training texts",
};

const byId = (id) => document.getElementById(id);
let models = [];
let timer;
let latest = 0;

async function call(path, body) {
  const key = byId("key").value.trim();
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { "X-API-Key": key }) },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  byId("unlock").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(key && "That key is not right.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

function showError(message) {
  byId("error").textContent = message;
  byId("error").hidden = !message;
}

async function start() {
  try {
    models = await call("models");
  } catch (error) {
    return showError(error.message);
  }
  showError("");
  byId("model").replaceChildren(...models.map((model) => new Option(model.name)));
  byId("model").hidden = models.length === 1;
  byId("name").hidden = models.length > 1;
  byId("workbench").hidden = false;
  showForm();
}

const chosen = () => models[byId("model").selectedIndex];
const fields = (id) => [...byId(id).querySelectorAll("textarea, input")];

function showForm() {
  const { name, version, text, features } = chosen();
  const typed = fields("texts")[0]?.value ?? "";
  const labelled = (column, tag, properties) =>
    element("label", {}, element("bdi", {}, column), element(tag, { name: column, dir: "auto", ...properties }));
  document.title = `${name} · textmill`;
  byId("name").textContent = name;
  byId("version").textContent = `version ${version}`;
  byId("texts").replaceChildren(
    ...text.map((column) => labelled(column, "textarea", { rows: 6, placeholder: "Type or paste a text" })),
  );
  byId("features").replaceChildren(
    ...Object.entries(features).map(([column, kind]) => labelled(column, "input", { placeholder: kind })),
  );
  byId("more").hidden = !fields("features").length;
  fields("texts")[0].value = typed;
  fields("texts")[0].focus();
  classify();
}

async function classify() {
  const turn = ++latest;
  const text = fields("texts").map((field) => field.value).join("\n");
  const all = [...fields("texts"), ...fields("features")];
  // With only the text filled in, the server gives the other columns sensible values.
  const input = all.slice(1).some((field) => field.value)
    ? { rows: [Object.fromEntries(all.map((field) => [field.name, field.value]))] }
    : { texts: [text] };
  let answer;
  let problem = "";
  try {
    const path = `models/${chosen().name.split("/").map(encodeURIComponent).join("/")}/predict`;
    if (text.trim()) answer = await call(path, { ...input, explain: true });
  } catch (error) {
    problem = error.message;
  }
  if (turn !== latest) return;
  showError(problem);
  byId("result").hidden = !answer;
  byId("hint").hidden = Boolean(answer);
  if (answer) showAnswer(text, answer);
}

function showAnswer(text, { version, predictions: [answer] }) {
  const { withheld, familiarity, scores, explanation } = answer;
  const labels = withheld ? [] : (answer.labels ?? [answer.label]);
  byId("familiarity").hidden = familiarity === undefined;
  byId("familiarity").textContent = `More familiar than ${(100 * familiarity).toFixed(0)}% of ordinary texts`;
  byId("version").textContent = `version ${version}`;
  byId("labels").replaceChildren(
    ...(labels.length
      ? labels.map((name) => element("bdi", {}, name))
      : [element("span", { className: "muted" }, WITHHELD[withheld] ?? "No label applies")]),
  );
  const ranked = Object.entries(scores).sort((a, b) => b[1] - a[1]);
  byId("scores").replaceChildren(
    ...ranked.slice(0, SHOWN_SCORES).map(([name, score]) => scoreRow(name, score, labels.includes(name))),
  );
  byId("why").hidden = !explanation.length;
  const strongest = Math.abs(explanation[0]?.weight);
  const weights = new Map(explanation.map(({ term, weight }) => [term, weight]));
  const shown = text.length > MARKED_CHARACTERS ? `${text.slice(0, MARKED_CHARACTERS)}…` : text;
  byId("marked").replaceChildren(
    ...shown.split(WORD_BREAKS).map((word) => (weights.has(word) ? mark(word, weights.get(word), strongest) : word)),
  );
  byId("reasons").replaceChildren(...explanation.map(reason));
  byId("reasons").dir = byId("marked").matches(":dir(rtl)") ? "rtl" : "ltr";
}

function scoreRow(name, score, given) {
  const bar = element("span", { className: "bar" });
  bar.style.setProperty("--share", score);
  const figure = element("span", { className: "figure" }, `${(100 * score).toFixed(1)}%`);
  return element("div", { className: given ? "score given" : "score" }, element("bdi", {}, name), figure, bar);
}

const side = (weight) => (weight > 0 ? "for" : "against");

function mark(word, weight, strongest) {
  const node = element("mark", { className: side(weight) }, word);
  node.style.setProperty("--strength", Math.abs(weight) / strongest);
  return node;
}

function reason({ term, column, weight }) {
  const figure = `${weight > 0 ? "+" : "−"}${Math.abs(weight).toFixed(2)}`;
  return element(
    "li",
    { className: side(weight) },
    element("bdi", {}, term ?? `column ${column}`),
    element("span", { className: "figure", dir: "ltr" }, figure),
  );
}

byId("ask").addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(classify, PAUSE_MS);
});
byId("model").addEventListener("change", showForm);
byId("ask").addEventListener("submit", (event) => event.preventDefault());
byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  start();
});
start();
