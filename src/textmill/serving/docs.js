// The page at `/docs`: it shows openapi.json, and sends requests.
import { parsed, request, send } from "./client.js";
import { byId, element } from "./element.js";

const JSON_TYPE = "application/json";
let key = "";

// Backticks in a description mark code.
const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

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

function reference({ requestBody, responses }) {
  return [
    ...list("Request", fields(requestBody.content[JSON_TYPE].schema)),
    ...list("Answer", fields(responses[200].content[JSON_TYPE].schema)),
    ...list("Status", Object.entries(responses).map(([status, each]) => [status, ...prose(each.description)])),
  ];
}

function curl(path, body, needsKey) {
  return [
    `curl ${shellQuoted(new URL(path, location.href).href)}`,
    `-H 'Content-Type: ${JSON_TYPE}'`,
    ...(needsKey ? ['-H "Authorization: Bearer $TEXTMILL_API_KEY"'] : []),
    `-d ${shellQuoted(body)}`,
  ].join(" \\\n  ");
}

// A button that sends what `current` returns, and a place for the response.
function sender(current) {
  const button = element("button", { type: "button" }, "Send");
  const output = element("pre", { className: "response", role: "status", hidden: true });
  button.addEventListener("click", async () => {
    const { path, body } = current();
    button.disabled = true;
    output.hidden = false;
    output.textContent = "Waiting for the server…";
    try {
      const { status, text } = await send(path, { body, key });
      output.textContent = `Status ${status}\n${JSON.stringify(parsed(text), null, 2) ?? text}`;
    } catch (error) {
      output.textContent = error.message;
    }
    button.disabled = false;
  });
  return [button, output];
}

// An editable example. On a path that names a model, each example is keyed by that name.
function editor(template, { requestBody }, needsKey) {
  const examples = Object.entries(requestBody.content[JSON_TYPE].examples);
  const options = examples.map(([name, { summary }]) => new Option(summary, name));
  const choice = element("select", { ariaLabel: "Example", hidden: examples.length === 1 }, ...options);
  const body = element("textarea", { className: "code", ariaLabel: "Request body", rows: 3, spellcheck: false });
  const command = element("pre");
  const path = () => `.${template.replace("{name}", () => encodeURI(choice.value))}`;
  const showCommand = () => (command.textContent = curl(path(), body.value, needsKey));
  const showExample = () => {
    body.value = JSON.stringify(examples[choice.selectedIndex][1].value);
    showCommand();
  };
  choice.addEventListener("change", showExample);
  body.addEventListener("input", showCommand);
  showExample();
  return [choice, body, command, ...sender(() => ({ path: path(), body: body.value }))];
}

function card(path, { get, post, parameters }, needsKey) {
  const method = element("span", { className: "method" }, post ? "POST" : "GET");
  return element(
    "section",
    { className: "card" },
    element("h1", {}, method, " ", element("code", {}, path)),
    element("p", {}, ...prose((post ?? get).summary)),
    ...(post ? editor(path, post, needsKey) : sender(() => ({ path: `.${path}` }))),
    ...(post && !parameters ? reference(post) : []),
  );
}

async function show() {
  try {
    if (key) await request("models", { key }); // which checks the key, as openapi.json does not
    const { paths, security } = await request("openapi.json", { key });
    const needsKey = security.length > 0;
    byId("operations").replaceChildren(...Object.entries(paths).map(([path, item]) => card(path, item, needsKey)));
    byId("unlock").hidden = !needsKey || Boolean(key);
    byId("error").hidden = true;
  } catch (error) {
    byId("error").textContent = error.message;
    byId("error").hidden = false;
  }
}

byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  key = byId("key").value.trim();
  show();
});
show();
