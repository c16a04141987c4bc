// Stands for GitHub's API. GraphQL is checked against the published schema and answered with made-up values; REST has
// canned replies. Each credential has the value CANARY. The first line of output is the port.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import * as graphql from "graphql";

const source = readFileSync(new URL("node_modules/@octokit/graphql-schema/schema.graphql", import.meta.url), "utf8");
const schema = graphql.buildSchema(source, { assumeValid: true, assumeValidSDL: true });
// GitHub lets fields of different types share a name, and gh relies on that.
const rules = graphql.specifiedRules.filter((rule) => rule !== graphql.OverlappingFieldsCanBeMergedRule);

const date = "2026-01-02T03:04:05Z";
const api = "https://api.github.com/repos/acme/app";
const scalars = { Int: 1, Float: 1, BigInt: "1", Boolean: false, DateTime: date, URI: "https://github.com/acme/app" };
const fields = {
  tempCloneToken: "CANARY", tarballUrl: "CANARY", verificationToken: "CANARY",
  login: "acme", number: 8, headRefName: "fix", baseRefName: "main", viewerPermission: "WRITE", color: "ffffff",
  hasIssuesEnabled: true, viewerDidAuthor: true, nameWithOwner: "acme/app", conclusion: "SUCCESS", status: "COMPLETED",
  "Repository.name": "app", "Repository.parent": null, "Ref.name": "main", "Label.name": "bug",
  "Issue.state": "OPEN", "PullRequest.state": "OPEN", "PullRequest.mergeStateStatus": "CLEAN",
  "PullRequest.mergeable": "MERGEABLE",
  "Issue.url": "https://github.com/acme/app/issues/7", "PullRequest.url": "https://github.com/acme/app/pull/8",
};
// Number 9 is closed, and number 10 is a draft.
const byNumber = { 7: { __typename: "Issue" }, 9: { state: "CLOSED", closed: true }, 10: { isDraft: true } };

function madeUp(type, name) {
  type = graphql.getNullableType(type);
  if (graphql.isListType(type)) return [madeUp(type.ofType, name)];
  if (graphql.isEnumType(type)) return type.getValues()[0].value;
  if (graphql.isScalarType(type)) return scalars[type.name] ?? name;
  return {};
}

function fieldResolver(parent, args, _, { fieldName, parentType, returnType }) {
  if (args.number) return { number: args.number, ...byNumber[args.number] };
  if (fieldName === "pullRequests" && args.headRefName === "new") return { nodes: [] };
  if (fieldName in parent) return parent[fieldName];
  if (`${parentType}.${fieldName}` in fields) return fields[`${parentType}.${fieldName}`];
  const type = graphql.getNamedType(returnType);
  const fits = graphql.isEnumType(type) ? type.getValue(fields[fieldName]) : graphql.isScalarType(type);
  return fieldName in fields && fits ? fields[fieldName] : madeUp(returnType, fieldName);
}

function typeResolver(value, _, { variableValues }, abstract) {
  const possible = schema.getPossibleTypes(abstract).map((type) => type.name);
  const isForPulls = /:pr\b/.test(JSON.stringify(variableValues));
  const liked = [value.__typename, (isForPulls || abstract.name === "Node") && "PullRequest", "CheckRun", "Issue", "User"];
  return liked.find((name) => possible.includes(name)) ?? possible[0];
}

const user = { login: "acme", id: 1 };
const repo = { name: "app", full_name: "acme/app", owner: user, default_branch: "main", temp_clone_token: "CANARY" };
const asset = { id: 4, name: "app.txt", size: 4, state: "uploaded", url: `${api}/releases/assets/4` };
const release = {
  id: 3, tag_name: "v1", name: "v1", created_at: date, published_at: date, author: user, assets: [asset],
  url: `${api}/releases/3`, upload_url: "https://uploads.github.com/repos/acme/app/releases/3/assets{?name,label}",
};
const done = { status: "completed", conclusion: "failure" };
const workflow = { id: 2, name: "CI", path: ".github/workflows/ci.yml", state: "active" };
const run = { ...done, id: 5, name: "CI", workflow_id: 2, created_at: date, jobs_url: `${api}/actions/runs/5/jobs` };
const job = { ...done, id: 6, run_id: 5, name: "test", steps: [{ ...done, name: "go", number: 1 }] };
const artifact = { name: "out", archive_download_url: `${api}/actions/artifacts/1/zip` };
const emptyZip = Buffer.from("PK\x05\x06" + "\0".repeat(18), "latin1");
const rest = [
  [/^\/user$/, user],
  [/^\/search\//, { total_count: 0, items: [] }],
  [/^\/repos\/acme\/app$/, repo],
  [/\/(readme|contents\/.+)$/, { name: "README.md", type: "file", encoding: "base64", content: "aGk=", download_url: "CANARY" }],
  [/\/pulls\/8$/, Buffer.from("diff --git a/a b/a\n+download_url = None\n")],
  [/\/releases\/assets\/4$|\/jobs\/6\/logs$/, Buffer.from("text")],
  [/\/releases\/3\/assets$/, asset],
  [/\/releases(\/3|\/latest|\/tags\/v1)?$/, release],
  [/\/(logs|zip|zipball\/.*)$/, emptyZip],
  [/\/actions\/workflows$/, { total_count: 1, workflows: [workflow] }],
  [/\/actions\/workflows\/[^/]+$/, workflow],
  [/\/runs$/, { total_count: 1, workflow_runs: [run] }],
  [/\/runs\/5$/, run],
  [/\/jobs$/, { total_count: 1, jobs: [job] }],
  [/\/jobs\/6$/, job],
  [/\/caches$/, { total_count: 0, actions_caches: [] }],
  [/\/artifacts$/, { total_count: 1, artifacts: [artifact] }],
  [/\/(annotations|notifications|received_events|comments|licenses|files|teams)$/, []],
  [/^/, {}],
];

async function answer(path, body) {
  if (path !== "/graphql") return rest.find(([pattern]) => pattern.test(path))[1];
  const { query, variables } = JSON.parse(body);
  const document = graphql.parse(query);
  const errors = graphql.validate(schema, document, rules);
  if (errors.length > 0) return { errors };
  return graphql.execute({ schema, document, variableValues: variables, rootValue: {}, fieldResolver, typeResolver });
}

const server = createServer(async (request, response) => {
  // A download comes from another host, which must get no credential.
  const isDownload = /\/(assets\/4|logs|zip)$/.test(request.url);
  if (isDownload && request.headers.host === "api.github.com") {
    return response.writeHead(302, { Location: `https://objects.githubusercontent.com${request.url}` }).end();
  }
  if (isDownload && request.headers.authorization) return response.writeHead(400).end();
  const reply = await answer(request.url.split("?")[0], await text(request));
  const isRaw = Buffer.isBuffer(reply);
  response.setHeader("Content-Type", isRaw ? "application/octet-stream" : "application/json");
  response.end(isRaw ? reply : JSON.stringify(reply));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
