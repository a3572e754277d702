// Draws one prediction on the page at `/`.
import { writingDirection } from "./direction.js";
import { byId, element } from "./element.js";

const SHOWN_SCORES = 8;
const MARKED_CHARACTERS = 3000;
// As the server cuts a text into words: at spaces, and around each Chinese or Japanese character.
const WORD_BREAKS = /(\s+|[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}])/u;
const WITHHELD = {
  unsure: "No answer: the model is not sure",
  unfamiliar: "No answer: this is unlike the training texts",
};

const percent = (share) => `${(100 * share).toFixed(1)}%`;

// `model` is an entry of `GET /models`.
export function showAnswer(model, text, answer) {
  const labels = answer.withheld ? [] : (answer.labels ?? [answer.label]);
  byId("labels").replaceChildren(
    ...(labels.length
      ? labels.map((name) => element("bdi", {}, name))
      : [element("span", { className: "none" }, WITHHELD[answer.withheld] ?? "No label applies")]),
  );
  byId("decision").textContent = decisionNote(model, answer);
  showScores(model, answer, labels);
  showFamiliarity(model, answer);
  showExplanation(text, answer.explanation);
}

// Why the answer is not simply the class with the top score.
function decisionNote({ multilabel, min_confidence }, { withheld, label, scores }) {
  if (withheld === "unfamiliar") return "The text may belong to none of the classes, whatever its scores.";
  if (withheld) {
    const what = multilabel ? "the whole set of labels" : "the label";
    return `The model answers only if it is at least ${percent(min_confidence)} sure of ${what}.`;
  }
  if (multilabel) return "Each label has its own threshold, marked on its bar, and applies if its score passes that.";
  return Object.values(scores).some((score) => score > scores[label])
    ? "This is not the class with the top score. The model favours classes that it would otherwise miss, " +
        "such as rare ones, because that did better in training."
    : "";
}

function showScores({ thresholds }, { scores, explanation }, labels) {
  const explained = explanation[0]?.label;
  const focused = byId("scores").querySelector(":focus")?.value;
  const ranked = Object.entries(scores).sort((a, b) => b[1] - a[1]);
  const rows = ranked.map(([name, score], rank) => {
    const row = element(
      "button",
      { className: "score", type: "button", value: name, ariaPressed: name === explained },
      element("bdi", {}, name),
      element("span", { className: "figure" }, percent(score)),
      bar(score, thresholds?.[name]),
    );
    row.classList.toggle("given", labels.includes(name));
    row.classList.toggle("folded", rank >= SHOWN_SCORES && !labels.includes(name) && name !== explained);
    return row;
  });
  byId("scores").replaceChildren(...rows);
  rows.find((row) => row.value === focused)?.focus({ preventScroll: true });
  nameTheToggle();
}

function nameTheToggle() {
  const all = byId("scores").children.length;
  const folded = byId("scores").querySelectorAll(".folded").length;
  byId("all-scores").hidden = !folded;
  byId("all-scores").textContent = byId("scores").classList.contains("all")
    ? "Show only the top scores"
    : `${all - folded} of ${all} scores are shown. Show all`;
}

function bar(share, threshold) {
  const node = element("span", { className: threshold ? "bar ticked" : "bar" });
  node.style.setProperty("--share", share);
  if (threshold) {
    node.style.setProperty("--threshold", threshold);
    node.title = `Threshold: ${percent(threshold)}`;
  }
  return node;
}

function showFamiliarity({ min_familiarity }, { familiarity }) {
  byId("familiarity").hidden = familiarity === undefined;
  if (familiarity === undefined) return;
  byId("familiarity-bar").replaceChildren(bar(familiarity, min_familiarity));
  byId("familiarity-note").textContent =
    `More familiar than ${percent(familiarity)} of ordinary texts.` +
    (min_familiarity ? ` The model gives no answer under ${percent(min_familiarity)}.` : "");
}

function showExplanation(text, explanation) {
  byId("why").hidden = !explanation.length;
  if (!explanation.length) return;
  const strongest = Math.abs(explanation[0].weight);
  const weights = new Map(explanation.map(({ term, weight }) => [term, weight]));
  const shown = text.length > MARKED_CHARACTERS ? `${text.slice(0, MARKED_CHARACTERS)}…` : text;
  byId("explained").textContent = explanation[0].label;
  byId("marked").replaceChildren(
    ...shown.split(WORD_BREAKS).map((word) => (weights.has(word) ? mark(word, weights.get(word), strongest) : word)),
  );
  byId("reasons").replaceChildren(...explanation.map(reason));
  byId("marked").dir = byId("reasons").dir = writingDirection(text);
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

byId("all-scores").addEventListener("click", () => {
  byId("scores").classList.toggle("all");
  nameTheToggle();
});
