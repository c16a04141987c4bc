// Everyday calls of Slack's SDK. With the argument "write", it also posts and uploads.
import { WebClient } from "@slack/web-api";
import { collect, run } from "./everyday.js";

const token = process.env.SLACK_BOT_TOKEN;
const slack = new WebClient(token, { logLevel: "error" });
const channel = "C1";
const user = "U1";
const ts = "1.2";

await run([
  () => slack.api.test(),
  () => slack.auth.test(),
  () => slack.auth.test({ token }), // Bolt passes the token to every call.
  () => slack.team.info(),
  () => slack.bots.info({ bot: "B1" }),
  () => collect(slack.paginate("conversations.list", { limit: 200 })),
  () => slack.conversations.info({ channel }),
  () => slack.conversations.history({ token, channel }),
  () => slack.conversations.replies({ channel, ts }),
  () => slack.conversations.members({ channel }),
  () => slack.users.list({}),
  () => slack.users.info({ user }),
  () => slack.users.conversations({ user }),
  () => slack.users.getPresence({ user }),
  () => slack.users.lookupByEmail({ email: "ada@example.com" }),
  () => slack.users.profile.get({ user }),
  () => slack.usergroups.list({}),
  () => slack.usergroups.users.list({ usergroup: "S1" }),
  () => slack.search.messages({ query: "deploy; in:#ops" }),
  () => slack.search.files({ query: "deploy" }),
  () => slack.search.all({ query: "deploy" }),
  () => slack.chat.getPermalink({ channel, message_ts: ts }),
  () => slack.chat.scheduledMessages.list(),
  () => slack.reactions.get({ channel, timestamp: ts }),
  () => slack.pins.list({ channel }),
  () => slack.bookmarks.list({ channel_id: channel }),
  () => slack.emoji.list(),
  () => slack.files.list({}),
  () => slack.files.info({ file: "F1" }),
  async () => {
    const { file } = await slack.files.info({ file: "F1" });
    const reply = await fetch(file.url_private, { headers: { Authorization: `Bearer ${token}` } });
    if (!reply.ok) throw new Error(await reply.text());
  },
]);

if (process.argv[2] === "write") {
  await run([
    () => slack.chat.postMessage({ channel, text: "Deployed", blocks: [{ type: "divider" }] }),
    () => slack.chat.postMessage({ token, channel, thread_ts: ts, text: "é & ü" }),
    () => slack.chat.postEphemeral({ channel, user, text: "Only you" }),
    () => slack.chat.scheduleMessage({ channel, post_at: 2e9, text: "Later" }),
    () => slack.chat.update({ channel, ts, text: "Rolled back" }),
    () => slack.chat.delete({ channel, ts }),
    () => slack.reactions.add({ channel, timestamp: ts, name: "eyes" }),
    () => slack.reactions.remove({ channel, timestamp: ts, name: "eyes" }),
    () => slack.pins.add({ channel, timestamp: ts }),
    () => slack.conversations.open({ users: user }),
    () => slack.filesUploadV2({ channel_id: channel, content: "a log", filename: "a.log" }),
    () => slack.filesUploadV2({ token, channel_id: channel, file: Buffer.alloc(11 << 20), filename: "a.bin" }),
    // Bytes among the arguments make the SDK send a multipart form.
    () => slack.apiCall("chat.postMessage", { token, channel, text: Buffer.from("As parts") }),
  ]);
}
