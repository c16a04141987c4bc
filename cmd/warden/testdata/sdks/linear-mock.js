// Stands for Linear's API: it gives each field that a document selects a made-up value. Each credential has the value
// CANARY. The first line of output is the port.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { parse } from "graphql";

const credentials = /^(calendarHash|cycleCalenderUrl|inviteHash|(auth|saml|scim)Settings|secret|token)$/;
// The lists are the fields that the SDK goes through, and two at the top.
const sdk = readFileSync(new URL(import.meta.resolve("@linear/sdk")), "utf8");
const lists = new Set(["issuePriorityValues", "templates", ...sdk.match(/(?<=data\.)\w+(?=\.map\()/g)]);

const isNoConnection = (selection) => !/Connection$/.test(selection.name?.value);

function valueOf(field, fragments) {
  const name = field.name.value;
  if (lists.has(name) && field.selectionSet?.selections.every(isNoConnection)) return [fill(field, fragments)];
  if (field.selectionSet) return fill(field, fragments);
  if (credentials.test(name)) return "CANARY";
  return { id: "id", success: true, hasNextPage: false }[name] ?? null;
}

function fill(parent, fragments, result = {}) {
  for (const selection of parent.selectionSet.selections) {
    if (selection.kind === "Field") result[(selection.alias ?? selection.name).value] = valueOf(selection, fragments);
    else fill(selection.selectionSet ? selection : fragments[selection.name.value], fragments, result);
  }
  return result;
}

const server = createServer(async (request, response) => {
  const { definitions } = parse((await json(request)).query);
  const fragments = Object.fromEntries(definitions.map((definition) => [definition.name?.value, definition]));
  const operation = definitions.find((definition) => definition.operation);
  response.setHeader("Content-Type", "application/json");
  response.end(JSON.stringify({ data: fill(operation, fragments) }));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
