// Moves the page's buttons in many ways, and presses them at once. Usage: guard.js CHROMIUM URL ADMIN_KEY
// Four writes are waiting. This denies the first three.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [executablePath, url, key] = process.argv.slice(2);
const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
const browser = await chromium.launch({ executablePath, args });
const page = await browser.newPage({ viewport: { width: 390, height: 800 }, hasTouch: true });
const devtools = await page.context().newCDPSession(page);
await page.goto(url);
await page.fill("#key", key);
await page.click("text=Log in");
await page.waitForSelector(".request");

// Counts the clicks that get past the guard. Each is stopped here unless the test lets it through.
await page.evaluate(() => {
  Object.assign(window, { pressed: null, passed: 0, letThrough: false });
  /** @type {(event: Event) => void} */
  const count = (event) => {
    if (!event.target.closest("button")) return;
    window.passed++;
    if (!window.letThrough) event.stopPropagation();
  };
  document.addEventListener("pointerdown", (event) => (window.pressed = event.target));
  document.addEventListener("click", count, { capture: true });
});

const poll = "**/api/view/approvals";
const approve = ".request [value=approve]";
const deny = ".request [value=deny]";

/** Waits until every button takes a press. @type {() => Promise<void>} */
async function settle() {
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  await page.waitForFunction(() => !document.querySelector("[aria-disabled=true]"));
}

/** @type {(selector: string) => Promise<[number, number]>} */
const centreOf = (selector) =>
  page.evaluate((selector) => {
    const { x, y, width, height } = document.querySelector(selector).getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  }, selector);

/** @type {(selector: string) => Promise<void>} */
async function tap(selector) {
  await page.evaluate(() => (window.pressed = null));
  await page.touchscreen.tap(...(await centreOf(selector)));
  assert.ok(await page.evaluate((selector) => window.pressed?.matches(selector), selector), "the tap missed");
}

/** @type {(count: number, message: string) => Promise<void>} */
const expectPassed = async (count, message) => assert.equal(await page.evaluate(() => window.passed), count, message);

/** @type {(text: string) => Promise<unknown>} */
const noticeMatches = (text) =>
  page.waitForFunction((text) => new RegExp(text).test(document.querySelector("#notice").textContent), text);

/** @type {[string, () => Promise<unknown>, string?][]} */
const moves = [
  ["the notice", () => page.route(poll, (route) => route.abort()).then(() => noticeMatches("reached"))],
  ["the notice going", () => page.unroute(poll).then(() => noticeMatches("^$"))],
  ["a resize", () => page.setViewportSize({ width: 420, height: 800 })],
  ["a resize, in the header", () => page.setViewportSize({ width: 390, height: 800 }), "#logout"],
  ["a scroll", () => page.evaluate(() => scrollBy(0, 40))],
  ["a new label", () => page.locator(approve).first().evaluate((button) => (button.textContent = "Yes"))],
  ["a taller header", () => page.locator("nav").evaluate((nav) => (nav.style.paddingTop = "60px"))],
  ["a return to the browser's tab", () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")))],
  [
    "a return to the page's tab",
    async () => {
      await page.evaluate(() => (location.hash = "#presets"));
      await page.waitForSelector("text=with key");
      await settle();
      await page.evaluate(() => (location.hash = "#approvals"));
      await page.waitForFunction(() => document.querySelector(".request").checkVisibility());
    },
  ],
  ["a pinch", () => devtools.send("Emulation.setPageScaleFactor", { pageScaleFactor: 1.05 })],
];
for (const [name, move, selector = approve] of moves) {
  await settle();
  await move();
  await tap(selector);
  await expectPassed(0, `a tap went through just after ${name}`);
}
await devtools.send("Emulation.setPageScaleFactor", { pageScaleFactor: 1 });

/** @type {[string, () => Promise<unknown>, () => Promise<unknown>][]} */
const longPresses = [
  ["mouse", () => page.mouse.down(), () => page.mouse.up()],
  ["space bar", () => page.keyboard.down("Space"), () => page.keyboard.up("Space")],
];
for (const [name, down, up] of longPresses) {
  await page.locator(approve).first().focus();
  await page.mouse.move(...(await centreOf(approve)));
  await settle();
  await down();
  await page.evaluate(() => scrollBy(0, 3));
  await settle();
  await up();
  await expectPassed(0, `a press of the ${name} that began before a move went through`);
}

await page.evaluate(() => (window.letThrough = true));
await settle();
await tap(deny);
await page.waitForFunction(() => document.querySelectorAll(".request").length === 3);
await tap(approve);
await expectPassed(1, "a tap went through to the request that moved up");

await settle();
await page.mouse.dblclick(...(await centreOf(deny)));
await expectPassed(2, "a double click is not one answer");
await page.waitForFunction(() => document.querySelectorAll(".request").length === 2);
await page.locator(deny).first().focus();
await settle();
await page.keyboard.press("Enter");
await page.waitForFunction(() => document.querySelectorAll(".request").length === 1);
await browser.close();
console.log("done");
