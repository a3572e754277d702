// The side of the labelling page: the counts, the accuracy so far and the person's last labels.
import { writingDirection } from "./direction.js";
import { byId, element } from "./element.js";

const FEWEST_CHECKS = 10; // with fewer, the interval spans most of the scale
const PACE_MS = 5 * 60_000; // the pace is that of the last five minutes

const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
let readings = [];

export function showProgress({ name, status, doubts, multilabel, done, left, skipped, accuracy, classes }) {
  document.title = `${name} · textmill`;
  byId("name").textContent = name;
  byId("status").textContent = status;
  byId("done-heading").textContent = doubts ? "Reviewed" : "Labelled";
  byId("done").textContent = done.toLocaleString();
  byId("left").textContent = `${counted(left, doubts ? "doubt" : "text")} left${skipped ? `, ${skipped} skipped` : ""}`;
  byId("pace").textContent = pace(done);
  byId("accuracy-card").hidden = doubts;
  byId("coverage-card").hidden = doubts || !classes.length;
  showAccuracy(accuracy, multilabel);
  const seen = classes.filter((each) => each.rows).length;
  byId("coverage").textContent = `${seen} of ${classes.length}`;
  byId("coverage-bar").style.setProperty("--share", seen / classes.length);
}

function pace(done) {
  const now = Date.now();
  readings = [...readings.filter(({ time }) => now - time < PACE_MS), { time: now, done }];
  const [{ time, done: before }] = readings;
  const minutes = (now - time) / 60_000;
  return minutes >= 0.5 && done - before >= 5 ? `About ${Math.round((done - before) / minutes)} a minute` : "";
}

function showAccuracy({ score, low, high, rows }, multilabel) {
  const known = rows >= FEWEST_CHECKS;
  byId("accuracy").hidden = byId("interval").hidden = !known;
  if (!known) {
    byId("accuracy-note").textContent = `It appears after ${FEWEST_CHECKS} random checks. There are ${rows} so far.`;
    return;
  }
  byId("accuracy").textContent = percent(score);
  for (const [name, share] of Object.entries({ score, low, high })) {
    byId("interval").style.setProperty(`--${name}`, share);
  }
  byId("accuracy-note").textContent =
    `95% interval ${percent(low)} to ${percent(high)}, from ${counted(rows, "random check")}.` +
    (multilabel ? " A text counts if all its classes are right." : "");
}

export function showRecent(recent) {
  const line = (text, className) => element("p", { className, dir: writingDirection(text) }, text);
  const answer = (labels) => (labels ? labels.join(", ") || "No class" : "Skipped");
  byId("recent-card").hidden = !recent.length;
  byId("recent").replaceChildren(
    ...recent.map(({ text, labels }) => element("li", {}, line(answer(labels), ""), line(text, "muted"))),
  );
}
