// The labelling page: shows one text at a time, and sends the person's answers.
import { request } from "./client.js";
import { writingDirection } from "./direction.js";
import { byId, element } from "./element.js";
import { showProgress, showRecent } from "./progress.js";

const POLL_MS = 2000;
const NUMBER_KEYS = 9;
const SHOWN_MATCHES = 8;
const LONG_TEXT = 280; // characters
const REASONS = {
  sampled: "A random check, with no suggestion",
  uncertain: "The model is unsure",
  unseen: "Perhaps a class that has no example yet",
  typical: "Typical of many texts",
  doubt: "This label looks wrong",
};

const search = byId("search");
// The server keeps a text, and a history for undo, for each tab. A reload keeps both.
const person = (sessionStorage.person ??= crypto.getRandomValues(new Uint32Array(2)).join("-"));

let task = null;
let progress = null;
let ticked = new Set(); // the classes chosen so far, if a text may have several
let keys = new Map(); // from a digit to its class
let matches = [];
let highlighted = 0;
let busy = false;
let sent = 0;

const call = (path, body) => request(path, { body: { person, ...body }, key: byId("key").value.trim() });

function showError(message) {
  byId("error").textContent = message;
  byId("error").hidden = !message;
}

// Do one thing on the server, and show the text that comes next. After an error the text stays.
async function act(path, body = {}) {
  if (busy) return;
  busy = true;
  sent += 1;
  try {
    const reply = await call(path, body);
    ({ task, progress } = reply);
    showError(reply.notice ?? "");
    byId("unlock").hidden = true;
    byId("desk").hidden = false;
    showRecent(reply.recent);
    byId("undo").disabled = !reply.recent.length;
    showProgress(progress);
    showTask();
  } catch (error) {
    const locked = error.status === 401;
    byId("unlock").hidden = !locked;
    if (locked) byId("key").focus();
    showError(locked ? byId("key").value && "That key is not right." : error.message);
  } finally {
    busy = false;
  }
}

async function poll() {
  const before = sent;
  if (progress && !busy) {
    const reply = await call("progress").catch(() => null); // the next answer reports any fault
    if (reply && sent === before) {
      progress = reply;
      showProgress(progress);
      if (!task && progress.left) await act("next");
    }
  }
  setTimeout(poll, POLL_MS);
}

const save = (labels) => act("label", { task: task.id, labels });
const skip = () => task && act("skip", { task: task.id });
const undo = () => byId("undo").disabled || act("undo");

function choose(name) {
  if (!progress.multilabel) return save([name]);
  if (!ticked.delete(name)) ticked.add(name);
  clearSearch();
}

// What Enter saves, with the words for its button.
function acceptance() {
  if (progress.multilabel) return ticked.size ? { labels: [...ticked], words: `Save ${ticked.size}` } : null;
  if (task.current) return { labels: task.current, words: `Keep ${task.current[0]}` };
  return task.suggestions.length ? { labels: [task.suggestions[0]], words: task.suggestions[0] } : null;
}

function accept() {
  const accepted = acceptance();
  if (accepted) save(accepted.labels);
}

function showTask() {
  byId("task").hidden = byId("answer").hidden = byId("skip").hidden = !task;
  byId("finished").hidden = Boolean(task);
  byId("none").hidden = !task || !progress.multilabel;
  byId("accept").hidden = true;
  if (!task) return;
  const parts = task.texts;
  byId("task").className = `card ${task.reason}`;
  byId("reason").textContent = REASONS[task.reason];
  byId("place").textContent = task.place;
  byId("text").classList.toggle("long", parts.flat().join("").length > LONG_TEXT);
  byId("text").replaceChildren(
    ...parts.flatMap(([column, text]) => [
      parts.length > 1 ? element("h2", {}, element("bdi", {}, column)) : "",
      element("p", { dir: writingDirection(text) }, text),
    ]),
  );
  byId("text").scrollTop = 0;
  if (byId("task").getBoundingClientRect().top < 0) scrollTo(0, 0);
  ticked = new Set(progress.multilabel ? task.current : []);
  keys = numberKeys();
  clearSearch();
}

// A few classes keep their keys from text to text, so that the fingers can learn them.
function numberKeys() {
  const names = progress.classes.map((each) => each.name);
  if (!progress.multilabel && names.every((name) => /^\d$/.test(name))) return new Map(names.map((n) => [n, n]));
  const current = task.current ?? [];
  const likeliest = task.suggestions.filter((name) => !current.includes(name));
  const offered = [...likeliest.slice(0, Math.max(NUMBER_KEYS - current.length, 0)), ...current];
  const keyed = names.length <= NUMBER_KEYS ? names : offered.slice(0, NUMBER_KEYS);
  return new Map(keyed.map((name, index) => [`${index + 1}`, name]));
}

function clearSearch() {
  search.value = "";
  if (document.activeElement !== byId("text")) document.activeElement?.blur();
  showClasses();
}

function classButton(name, ...children) {
  const button = element("button", { onclick: () => choose(name) }, ...children);
  if (progress.multilabel) button.setAttribute("aria-pressed", ticked.has(name));
  return button;
}

function showClasses() {
  // A class that was typed for this text is known to the server only once the text is saved.
  const typed = [...ticked].filter((name) => !progress.classes.some((each) => each.name === name));
  const classes = [...progress.classes, ...typed.map((name) => ({ name, description: "", rows: 0 }))];
  const described = (name) => {
    const description = classes.find((each) => each.name === name)?.description;
    const tag = task.current?.includes(name) ? element("small", { className: "tag" }, "now") : "";
    const note = description ? element("small", { dir: "auto" }, description) : "";
    return [element("span", {}, element("bdi", {}, breakable(name)), note), tag];
  };

  const query = search.value.trim();
  matches = query ? findClasses(classes, query) : [];
  const choices = [...keys].map(([key, name]) => {
    const button = classButton(name, element("kbd", {}, key), ...described(name));
    button.classList.toggle("likeliest", name === task.suggestions[0]);
    return button;
  });
  const found = matches.map((name, index) => {
    const isNew = !classes.some((each) => each.name === name);
    const parts = isNew ? [element("span", {}, "New class: ", element("bdi", {}, name))] : described(name);
    const button = classButton(name, ...parts);
    button.classList.toggle("new", isNew);
    button.classList.toggle("highlighted", index === highlighted);
    return button;
  });
  // The whole list would distract from the suggestions, so then it waits until it is asked for.
  const isBrowsing = !keys.size || (document.activeElement === search && classes.length > keys.size);
  const isOffKeys = ({ name }) => ticked.has(name) && ![...keys.values()].includes(name);
  const all = (query ? [] : classes.filter((each) => isBrowsing || isOffKeys(each)))
    .sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }))
    .map(({ name, description, rows }) => {
      const count = rows ? element("small", {}, rows.toLocaleString()) : "";
      const button = classButton(name, element("bdi", {}, name), count);
      return Object.assign(button, { className: rows ? "" : "unseen", title: description, tabIndex: -1 });
    });
  byId("choices").replaceChildren(...(query ? [] : choices));
  byId("matches").replaceChildren(...found);
  byId("classes").replaceChildren(...all);
  byId("matches").children[highlighted]?.scrollIntoView({ block: "nearest" });
  search.placeholder = classes.length ? "Type to find a class, or to add one" : "Type the name of the first class";

  const accepted = acceptance();
  byId("accept").hidden = !accepted;
  byId("accept-text").textContent = accepted?.words ?? "";
}

// Lets a name such as card_payment_fee wrap after an underscore.
function breakable(name) {
  const fragment = new DocumentFragment();
  fragment.append(...name.split(/(?<=_)/).flatMap((piece) => [piece, element("wbr")]));
  return fragment;
}

// Without case, accents or separators, so that "top up" finds Top_Up.
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_\-./]+/g, " ").trim();

// The names that match, best first, and then the query itself if it would be a new class.
function findClasses(classes, query) {
  const wanted = plain(query) || query;
  const hasEveryWord = (text) => wanted.split(" ").every((word) => text.includes(word));
  const rank = ({ name, description }) => {
    const own = plain(name);
    const tests = [name === query, own === wanted, own.startsWith(wanted), hasEveryWord(own)];
    return [...tests, hasEveryWord(`${own} ${plain(description)}`)].indexOf(true);
  };
  const found = classes
    .map((each) => ({ name: each.name, rank: rank(each) }))
    .filter((each) => each.rank >= 0)
    .sort((a, b) => a.rank - b.rank || a.name.length - b.name.length);
  const names = found.slice(0, SHOWN_MATCHES).map((each) => each.name);
  return found[0]?.rank <= 1 ? names : [...names, query];
}

function onSearchKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step && matches.length) {
    highlighted = (highlighted + step + matches.length) % matches.length;
    showClasses();
  } else if (event.key === "Enter" && !event.repeat) {
    matches.length ? choose(matches[highlighted]) : accept();
  } else if (event.key === "Escape") {
    clearSearch();
  } else {
    return;
  }
  event.preventDefault();
}

function shortcutFor(event) {
  const { key, code, target } = event;
  if (event.ctrlKey || event.metaKey) return key === "z" ? undo : null;
  if (event.altKey) return null;
  if (key === "ArrowLeft") return undo;
  if (!task) return null;
  if (key === "ArrowRight") return skip;
  if (key === "Enter") return target.closest("button") ? null : accept;
  if (key === "/") return () => search.focus();
  // By position too, for keyboards whose top row has other signs.
  const digit = /^\d$/.test(key) ? key : code.match(/^Digit(\d)$/)?.[1];
  if (keys.has(digit)) return () => choose(keys.get(digit));
  return digit === "0" && progress.multilabel ? () => save([]) : null;
}

function onKey(event) {
  if (byId("desk").hidden || event.isComposing || event.target === byId("key")) return;
  // An empty search box has no use for the arrows.
  const isTyping = event.target === search && (search.value || !event.key.startsWith("Arrow"));
  if (isTyping) return onSearchKey(event);
  const shortcut = shortcutFor(event);
  if (shortcut) {
    event.preventDefault();
    if (!event.repeat) shortcut(); // a key that is held down must not label unread texts
  } else if (task && /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey) {
    search.focus(); // the character then lands there
  }
}

addEventListener("keydown", onKey);
search.addEventListener("input", () => {
  highlighted = 0;
  showClasses();
});
search.addEventListener("focus", showClasses);
byId("undo").onclick = undo;
byId("skip").onclick = skip;
byId("none").onclick = () => save([]);
byId("accept").onclick = accept;
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  act("next");
};
await act("next");
poll();
