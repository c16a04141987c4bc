// @ts-check
// Moves the page's buttons in many ways, and presses them at once. Usage: guard.js CHROMIUM URL ADMIN_KEY
// Four writes must be waiting. This denies the first three.
import assert from "node:assert/strict";
import { awaitRedraw, launch, logIn, phoneSize } from "./chromium.js";

/** @typedef {() => Promise<unknown>} Step */

const pollURL = "**/api/view/approvals";
const approve = ".question [value=approve]";
const deny = ".question [value=deny]";

const [executablePath, url, key] = process.argv.slice(2);
const browser = await launch(executablePath);
const page = await browser.newPage({ viewport: phoneSize, hasTouch: true });
const devtools = await page.context().newCDPSession(page);
await page.goto(url);
await logIn(page, key);
await page.waitForSelector(".question");

// The spy lives in the page. It counts the clicks that get past the guard, and stops each unless told not to.
const spy = await page.evaluateHandle(() => {
  /** @type {{pressed: EventTarget | null, passed: number, letThrough: boolean}} */
  const state = { pressed: null, passed: 0, letThrough: false };
  /** @param {Event} event */
  function countClick(event) {
    const isOnButton = event.target instanceof Element && event.target.closest("button");
    if (!isOnButton) return;
    state.passed++;
    if (!state.letThrough) event.stopPropagation();
  }
  document.addEventListener("click", countClick, { capture: true });
  document.addEventListener("pointerdown", (event) => {
    state.pressed = event.target;
  });
  return state;
});

/**
 * Waits until every button takes a press.
 * @returns {Promise<void>}
 */
async function awaitGuard() {
  await awaitRedraw(page);
  await page.waitForFunction(() => !document.querySelector("[aria-disabled=true]"));
}

/**
 * @param {number} count
 * @returns {Promise<void>}
 */
async function awaitQuestions(count) {
  await page.waitForFunction((count) => document.querySelectorAll(".question").length === count, count);
}

/**
 * @param {RegExp} pattern
 * @returns {Promise<void>}
 */
async function awaitNotice(pattern) {
  await page.waitForFunction((pattern) => pattern.test(document.querySelector("#notice")?.textContent ?? ""), pattern);
}

/**
 * @param {string} selector
 * @returns {Promise<{x: number, y: number}>}
 */
function centreOf(selector) {
  return page.$eval(selector, (element) => {
    const box = element.getBoundingClientRect();
    return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
  });
}

/**
 * Taps at once, and checks that the tap landed on the element.
 * @param {string} selector
 * @returns {Promise<void>}
 */
async function tap(selector) {
  await spy.evaluate((state) => {
    state.pressed = null;
  });
  const { x, y } = await centreOf(selector);
  await page.touchscreen.tap(x, y);
  const landed = await spy.evaluate(
    (state, selector) => state.pressed instanceof Element && state.pressed.matches(selector),
    selector,
  );
  assert.ok(landed, "the tap missed");
}

/**
 * @param {number} count How many clicks should have got past the guard so far.
 * @param {string} message
 * @returns {Promise<void>}
 */
async function expectPassed(count, message) {
  const passed = await spy.evaluate((state) => state.passed);
  assert.equal(passed, count, message);
}

/**
 * Makes a move on a page that has stood still, and checks that a tap just after it is stopped.
 * @param {string} name
 * @param {Step} move
 * @param {string} selector
 * @returns {Promise<void>}
 */
async function expectNoTapAfter(name, move, selector = approve) {
  await awaitGuard();
  await move();
  await tap(selector);
  await expectPassed(0, `a tap went through just after ${name}`);
}

/**
 * Checks that a press is stopped if the page moves while it is held, however long it is held after that.
 * @param {string} name
 * @param {Step} down
 * @param {Step} up
 * @returns {Promise<void>}
 */
async function expectNoPressAcrossAMove(name, down, up) {
  await page.locator(approve).first().focus();
  const { x, y } = await centreOf(approve);
  await page.mouse.move(x, y);
  await awaitGuard();
  await down();
  await page.evaluate(() => scrollBy(0, 3));
  await awaitGuard();
  await up();
  await expectPassed(0, `a press of the ${name} that began before a move went through`);
}

await expectNoTapAfter("the notice", async () => {
  await page.route(pollURL, (route) => route.abort());
  await awaitNotice(/reached/);
});
await expectNoTapAfter("the notice going", async () => {
  await page.unroute(pollURL);
  await awaitNotice(/^$/);
});
await expectNoTapAfter("a resize", () => page.setViewportSize({ ...phoneSize, width: 420 }));
await expectNoTapAfter("a resize, in the header", () => page.setViewportSize(phoneSize), "#logout");
await expectNoTapAfter("a scroll", () => page.evaluate(() => scrollBy(0, 40)));
await expectNoTapAfter("a new label", () => page.$eval(approve, (button) => button.replaceChildren("Yes")));
await expectNoTapAfter("a taller header", () =>
  page.$eval("nav", (nav) => nav.style.setProperty("padding-top", "60px")),
);
await expectNoTapAfter("a return to the browser's tab", async () => {
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
});
await expectNoTapAfter("a return to the page's tab", async () => {
  await page.evaluate(() => location.assign("#presets"));
  await page.waitForSelector("text=with key");
  await awaitGuard();
  await page.evaluate(() => location.assign("#approvals"));
  await page.waitForFunction(() => document.querySelector(".question")?.checkVisibility());
});
await expectNoTapAfter("a pinch", () => devtools.send("Emulation.setPageScaleFactor", { pageScaleFactor: 1.05 }));
await devtools.send("Emulation.setPageScaleFactor", { pageScaleFactor: 1 });

await expectNoPressAcrossAMove(
  "mouse",
  () => page.mouse.down(),
  () => page.mouse.up(),
);
await expectNoPressAcrossAMove(
  "space bar",
  () => page.keyboard.down("Space"),
  () => page.keyboard.up("Space"),
);

// From here on, a click that passes the guard answers its question.
await spy.evaluate((state) => {
  state.letThrough = true;
});
await awaitGuard();
await tap(deny);
await awaitQuestions(3);
await tap(approve);
await expectPassed(1, "a tap went through to the question that moved up");

await awaitGuard();
const { x, y } = await centreOf(deny);
await page.mouse.dblclick(x, y);
await expectPassed(2, "a double click is not one answer");
await awaitQuestions(2);

await page.locator(deny).first().focus();
await awaitGuard();
await page.keyboard.press("Enter");
await awaitQuestions(1);
await browser.close();
console.log("done");
