// Uses the page as a person would. Usage: browser.js CHROMIUM URL ADMIN_KEY
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [executablePath, url, key] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
const page = await browser.newPage({ viewport: { width: 390, height: 800 } });
const problems = [];
page.on("pageerror", (error) => problems.push(error.message));
page.on("dialog", () => problems.push("a script ran"));
page.on("console", (message) => message.text().includes("Content Security") && problems.push(message.text()));
const fits = async () => assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page scrolls sideways");

/** Scrolls first, since that restarts the guard. @type {(name: string) => Promise<void>} */
async function press(name) {
  const button = page.getByRole("button", { name });
  await button.evaluate((element) => element.scrollIntoView({ block: "center" }));
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  await page.getByRole("button", { name, disabled: false }).waitFor();
  const { x, y, width, height } = await button.boundingBox();
  await page.mouse.click(x + width / 2, y + height / 2);
}

await page.goto(url);
await page.fill("#key", "wrong");
await page.click("text=Log in");
await page.waitForSelector("text=not a good key");
await page.fill("#key", key);
await page.click("text=Log in");

const write = page.locator(".request", { hasText: "POST" });
await write.waitFor();
assert.ok(await write.getByRole("button", { name: "Approve" }).isDisabled(), "a request that has just appeared takes a tap");
assert.equal(await write.locator("dd.Call").textContent(), "POST /<img src=x onerror=alert(1)>\\u202e");
assert.match(await write.locator("pre").textContent(), /"note": "<script>/);
assert.equal(await write.locator("img, script").count(), 0);
await fits();
await press("Allow for 60 s this client's later POST to any path");
await page.waitForSelector("text=POST to any path by ci");
await press("Always allow this exact request, for all agents");
await page.waitForSelector("text=Nothing is waiting");

await page.click("nav >> text=Audit");
await page.selectOption("[name=decision]", "approved");
await page.waitForFunction(() => document.querySelectorAll(".entry").length === 2);
await page.click(".entry >> text=<img src=x");
await page.locator("details[open] pre", { hasText: '"via": "page (me)"' }).waitFor();
assert.ok(await page.locator("rect.passed").count());
await fits();

await page.click("nav >> text=Presets");
await page.waitForSelector("text=with key");
await page.click("nav >> text=Secrets");
await page.fill("[name=q]", "no-such-tag");
await page.waitForSelector("text=No secrets found");
await page.fill("[name=q]", "key");
await page.waitForSelector("text=Bound to");
assert.doesNotMatch(await page.content(), /canary/);

await press("Lock");
await page.waitForSelector("#locked");
await press("Log out");
await page.waitForURL("**/login");
await page.goto(url);
assert.match(page.url(), /login$/);
assert.deepEqual(problems, []);
await browser.close();
console.log("done");
