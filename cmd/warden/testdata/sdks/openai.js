// Everyday calls of OpenAI's SDK.
import OpenAI, { toFile } from "openai";
import { collect, run } from "./everyday.js";

const openai = new OpenAI();
const model = "a-model";
const input = "Hello";
const messages = [{ role: "user", content: input }];
const file = (size = 10) => toFile(Buffer.alloc(size), "a.bin");

await run([
  () => collect(openai.models.list()),
  () => openai.models.retrieve(model),
  () => openai.responses.create({ model, input }),
  async () => collect(await openai.responses.create({ model, input, stream: true })),
  () => openai.responses.retrieve("resp_1"),
  () => openai.responses.inputItems.list("resp_1"),
  () => openai.responses.inputTokens.count({ model, input }),
  () => openai.responses.compact({ model, input }),
  () => openai.responses.cancel("resp_1"),
  () => openai.conversations.create({}),
  () => openai.conversations.items.create("conv_1", { items: messages }),
  () => openai.conversations.items.list("conv_1"),
  () => openai.chat.completions.create({ model, messages }),
  async () => collect(await openai.chat.completions.create({ model, messages, stream: true })),
  () => openai.embeddings.create({ model, input }),
  () => openai.moderations.create({ input }),
  () => openai.images.generate({ prompt: input }),
  async () => openai.images.edit({ prompt: input, image: await file() }),
  () => openai.audio.speech.create({ model, input, voice: "alloy" }),
  async () => openai.audio.transcriptions.create({ model, file: await file(11 << 20) }),
  async () => openai.files.create({ purpose: "batch", file: await file() }),
  () => openai.files.list(),
  () => openai.files.retrieve("file-1"),
  async () => (await openai.files.content("file-1")).text(),
  () => openai.files.delete("file-1"),
  () => openai.batches.create({ input_file_id: "file-1", endpoint: "/v1/responses", completion_window: "24h" }),
  () => openai.batches.retrieve("batch_1"),
  () => openai.batches.list(),
  () => openai.batches.cancel("batch_1"),
  () => openai.vectorStores.create({ name: "docs" }),
  () => openai.vectorStores.files.create("vs_1", { file_id: "file-1" }),
  () => openai.vectorStores.search("vs_1", { query: input }),
]);
