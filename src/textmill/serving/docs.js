import { element } from "./element.js";

const api = await (await fetch("openapi.json")).json();

// Backticks in a description mark code.
const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));

function* fields(schema, prefix = "") {
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    const types = (field.anyOf ?? [field]).flatMap((each) => each.type).join(" | ");
    yield [prefix + name, element("span", { className: "muted" }, `${types} `), ...prose(field.description)];
    yield* fields(field.items ?? field, `${prefix}${name}${field.items ? "[]" : ""}.`);
  }
}

function list(title, entries) {
  const rows = [...entries].flatMap(([name, ...meaning]) => [
    element("dt", {}, element("code", {}, name)),
    element("dd", {}, ...meaning),
  ]);
  return [element("h2", {}, title), element("dl", {}, ...rows)];
}

function details(path, { requestBody, responses }) {
  const { schema, example } = requestBody.content["application/json"];
  const command = [
    `curl ${new URL(`.${path}`, location.href)}`,
    "-H 'Content-Type: application/json'",
    ...(api.security.length ? ['-H "Authorization: Bearer $TEXTMILL_API_KEY"'] : []),
    `-d '${JSON.stringify(example)}'`,
  ];
  return [
    element("pre", {}, command.join(" \\\n  ")),
    ...list("Request", fields(schema)),
    ...list("Answer", fields(responses[200].content["application/json"].schema)),
    ...list("Status", Object.entries(responses).map(([status, each]) => [status, each.description])),
  ];
}

for (const [path, { get, post, parameters }] of Object.entries(api.paths)) {
  const method = element("span", { className: "method" }, post ? "POST" : "GET");
  const summary = parameters ? "The same, for one of several models." : (post ?? get).summary;
  document.getElementById("operations").append(
    element(
      "section",
      { className: "card" },
      element("h1", {}, method, " ", element("code", {}, path)),
      element("p", {}, ...prose(summary)),
      ...(post && !parameters ? details(path, post) : []),
    ),
  );
}
