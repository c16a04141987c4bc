// @ts-check
// Uses the page as a person would. Usage: browser.js CHROMIUM URL ADMIN_KEY
import assert from "node:assert/strict";
import { awaitRedraw, launch, logIn, phoneSize } from "./chromium.js";

const [executablePath, url, key] = process.argv.slice(2);
const browser = await launch(executablePath);
const page = await browser.newPage({ viewport: phoneSize });

/** @type {string[]} */
const problems = [];
page.on("pageerror", (error) => problems.push(error.message));
page.on("dialog", () => problems.push("a script ran"));
page.on("console", (message) => {
  if (message.text().includes("Content Security")) problems.push(message.text());
});

/** @returns {Promise<void>} */
async function expectPageFits() {
  const fits = await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
  assert.ok(fits, "the page scrolls sideways");
}

/**
 * Presses a button once its guard has passed. It scrolls first, since scrolling restarts the guard.
 * @param {string} name
 * @returns {Promise<void>}
 */
async function press(name) {
  const button = page.getByRole("button", { name });
  await button.evaluate((element) => element.scrollIntoView({ block: "center" }));
  await awaitRedraw(page);
  await page.getByRole("button", { name, disabled: false }).waitFor();
  const box = await button.boundingBox();
  assert.ok(box, `${name} is not on the page`);
  await page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
}

await page.goto(url);
const iconWidth = await page.evaluate(() => document.images[0].naturalWidth);
assert.ok(iconWidth > 0, "the icon does not load");
await logIn(page, "wrong");
await page.waitForSelector("text=not a good key");
await logIn(page, key);

const write = page.locator(".question", { hasText: "POST" });
await write.waitFor();
const approve = write.getByRole("button", { name: "Approve" });
assert.ok(await approve.isDisabled(), "a question that has just appeared takes a tap");
assert.equal(await write.locator("dd.Call").textContent(), "POST /<img src=x onerror=alert(1)>\\u202e");
assert.match(await write.locator("pre").innerText(), /"note": "<script>/);
assert.equal(await write.locator("img, script").count(), 0);
await expectPageFits();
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
await expectPageFits();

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
