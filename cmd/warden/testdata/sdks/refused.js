// Makes one call with the SDK that the argument names, and prints the message of its error.
const url = "https://example.com";
const calls = {
  slack: async () => new (await import("@slack/web-api")).WebClient("key", { slackApiUrl: url }).auth.test(),
  upload: async () => new (await import("@slack/web-api")).WebClient("key").filesUploadV2({ content: "a", filename: "a.txt" }),
  stripe: async () => new (await import("stripe")).default("key", { host: "example.com" }).customers.list(),
  notion: async () => new (await import("@notionhq/client")).Client({ auth: "key", baseUrl: url, logger() {} }).users.me({}),
  linear: async () => new (await import("@linear/sdk")).LinearClient({ apiKey: "key", apiUrl: `${url}/graphql` }).viewer,
  openai: async () => new (await import("openai")).default({ apiKey: "key", baseURL: url }).models.list(),
  anthropic: async () => new (await import("@anthropic-ai/sdk")).default({ apiKey: "key", baseURL: url }).models.list(),
  s3: async () => new (await import("@aws-sdk/client-s3")).S3({ endpoint: url, region: "us-east-1" }).listBuckets(),
};
await calls[process.argv[2]]().catch((error) => console.log(error.message));
