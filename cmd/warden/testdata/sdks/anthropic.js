// Everyday calls of Anthropic's SDK.
import Anthropic, { toFile } from "@anthropic-ai/sdk";
import { collect, run } from "./everyday.js";

const anthropic = new Anthropic();
const model = "a-model";
const messages = [{ role: "user", content: "Hello" }];
const params = { model, messages, max_tokens: 10 };
const file = () => toFile(Buffer.from("notes"), "a.txt");

await run([
  () => collect(anthropic.models.list()),
  () => anthropic.models.retrieve(model),
  () => anthropic.messages.create(params),
  async () => collect(await anthropic.messages.create({ ...params, stream: true })),
  () => anthropic.messages.countTokens({ model, messages }),
  () => anthropic.beta.messages.create({ ...params, betas: ["a-beta"] }),
  () => anthropic.beta.messages.countTokens({ model, messages }),
  () => anthropic.messages.batches.create({ requests: [{ custom_id: "a", params }] }),
  () => anthropic.messages.batches.list(),
  () => anthropic.messages.batches.retrieve("msgbatch_1"),
  async () => collect(await anthropic.messages.batches.results("msgbatch_1")),
  () => anthropic.messages.batches.cancel("msgbatch_1"),
  async () => anthropic.files.upload({ file: await file() }),
  async () => anthropic.beta.files.upload({ file: await file() }),
  () => anthropic.files.list(),
  () => anthropic.files.retrieveMetadata("file_1"),
  async () => (await anthropic.files.download("file_1")).text(),
  () => anthropic.files.delete("file_1"),
]);
