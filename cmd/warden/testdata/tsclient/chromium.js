// @ts-check
// These helpers are shared by the scripts that drive the daemon's page.
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

export const phoneSize = { width: 390, height: 800 };

/**
 * Starts a Chromium that can reach nothing but the loopback address.
 * @param {string} executablePath
 * @returns {Promise<import("playwright-core").Browser>}
 */
export function launch(executablePath) {
  return chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
}

/**
 * @param {Page} page
 * @param {string} key
 * @returns {Promise<void>}
 */
export async function logIn(page, key) {
  await page.fill("#key", key);
  await page.click("text=Log in");
}

/**
 * Waits for two frames, by when the guard has seen any move.
 * @param {Page} page
 * @returns {Promise<void>}
 */
export async function awaitRedraw(page) {
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}
