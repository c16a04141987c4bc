// @ts-check
// All markup comes from the server's html/template, which escapes it. This file only fetches and places it.

import { guardButtons } from "./guard.js";

const pollMillis = 500;

/** @type {Intl.DateTimeFormatOptions} */
const timeFormat = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
};

/** Whether the notice says that the last poll failed. */
let isOffline = false;

/** Counts the fetches of a tab's view, so that a slow one cannot replace a later one. */
let tabFetches = 0;

/**
 * Returns an element that the markup is known to have.
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement}
 */
function find(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/**
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function findAll(selector) {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
}

/**
 * @param {HTMLElement | null} form
 * @returns {URLSearchParams}
 */
function fieldsOf(form) {
  const fields = new URLSearchParams();
  if (form instanceof HTMLFormElement) {
    for (const [name, value] of new FormData(form)) {
      fields.append(name, String(value));
    }
  }
  return fields;
}

/**
 * @param {unknown} error
 * @returns {string}
 */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {string} text */
function showNotice(text) {
  find("#notice").textContent = text;
}

/**
 * Runs an action, and shows why it failed if it does.
 * @param {() => Promise<unknown>} action
 * @returns {Promise<void>}
 */
async function attempt(action) {
  try {
    await action();
    showNotice("");
  } catch (error) {
    showNotice(messageOf(error));
  }
}

/**
 * Calls the daemon with the login's token, and throws its error if it refuses.
 * @param {"GET" | "POST"} method
 * @param {string} path
 * @param {URLSearchParams} [body]
 * @returns {Promise<Response>}
 */
async function callDaemon(method, path, body) {
  const headers = { "X-Warden-Token": localStorage.getItem("token") ?? "" };
  const response = await fetch(path, { method, body, headers });
  if (response.status === 401) {
    if (location.pathname !== "/login") location.replace("/login");
    throw new Error("That is not a good key.");
  }
  if (!response.ok) {
    /** @type {{error: string}} */
    const refusal = await response.json();
    throw new Error(refusal.error);
  }
  return response;
}

/**
 * Fetches a piece of markup, and puts its times into the browser's zone.
 * @param {string} path
 * @returns {Promise<DocumentFragment>}
 */
async function fetchView(path) {
  const response = await callDaemon("GET", "/api/view/" + path);
  const holder = document.createElement("template");
  holder.innerHTML = await response.text();
  for (const time of holder.content.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, timeFormat);
  }
  return holder.content;
}

/**
 * Adds and removes cards to match the waiting questions. A card that stays is not redrawn, so it keeps its guard.
 * @param {string[]} waitingIds
 * @returns {Promise<void>}
 */
async function drawQuestions(waitingIds) {
  const shownIds = findAll(".question").map((card) => card.dataset.id);
  const newIds = waitingIds.filter((id) => !shownIds.includes(id));
  const newCards = await Promise.allSettled(newIds.map((id) => fetchView("request?id=" + id)));
  for (const card of findAll(".question")) {
    if (!waitingIds.includes(card.dataset.id ?? "")) card.remove();
  }
  for (const card of newCards) {
    // A card that could not be fetched is tried again at the next poll, if its question still waits.
    if (card.status === "fulfilled") find("#questions").append(card.value);
  }
}

/** @returns {Promise<void>} */
async function drawApprovals() {
  const overview = await fetchView("approvals");
  const state = find("data", overview);
  const waitingIds = (state.dataset.waiting ?? "").split(" ").filter(Boolean);
  await drawQuestions(waitingIds);
  const count = waitingIds.length;
  find("#locked").hidden = state.getAttribute("value") !== "true";
  find("#count").textContent = count > 0 ? String(count) : "";
  document.title = count > 0 ? `(${count}) Warden` : "Warden";
  find("#overview").replaceChildren(overview);
}

/** @returns {Promise<void>} */
async function pollApprovals() {
  try {
    await drawApprovals();
    if (isOffline) showNotice("");
    isOffline = false;
  } catch (error) {
    isOffline = true;
    showNotice(`Warden cannot be reached: ${messageOf(error)}`);
  }
  setTimeout(pollApprovals, pollMillis);
}

/**
 * Shows the tab that the address names, or else the first, and fetches its view if it has one.
 * @returns {Promise<void>}
 */
async function drawTab() {
  const tabs = findAll("[data-tab]");
  const current = tabs.find((tab) => "#" + tab.dataset.tab === location.hash) ?? tabs[0];
  for (const tab of tabs) {
    tab.hidden = tab !== current;
  }
  for (const link of findAll("nav a")) {
    const isCurrent = link.getAttribute("href") === "#" + current.dataset.tab;
    link.ariaCurrent = isCurrent ? "page" : null;
  }
  const view = current.querySelector(".view");
  if (!view) return;
  tabFetches++;
  const thisFetch = tabFetches;
  const filters = fieldsOf(current.querySelector("form"));
  const content = await fetchView(`${current.dataset.tab}?${filters}`);
  if (thisFetch === tabFetches) view.replaceChildren(content);
}

/**
 * Sends the answer of the button that was clicked, if one was.
 * @param {MouseEvent} event
 */
function answerQuestion(event) {
  const button = event.target instanceof Element && event.target.closest("button");
  if (!button) return;
  const id = button.closest("article")?.dataset.id;
  const fields = new URLSearchParams({ answer: button.value });
  attempt(() => callDaemon("POST", "/api/approvals/" + id, fields));
}

/** @returns {Promise<void>} */
async function logIn() {
  const response = await callDaemon("POST", "/api/auth/login", fieldsOf(find("#login")));
  /** @type {{token: string}} */
  const login = await response.json();
  localStorage.setItem("token", login.token);
  location.replace("/");
}

/** @returns {Promise<void>} */
async function logOut() {
  await callDaemon("POST", "/api/auth/logout", new URLSearchParams());
  localStorage.clear();
  location.replace("/login");
}

/** @returns {Promise<void>} */
async function lock() {
  await callDaemon("POST", "/api/lock", new URLSearchParams());
}

function startMainPage() {
  guardButtons();
  find("#questions").addEventListener("click", answerQuestion);
  find("#lock").addEventListener("click", () => attempt(lock));
  find("#logout").addEventListener("click", () => attempt(logOut));
  window.addEventListener("hashchange", () => attempt(drawTab));
  document.addEventListener("input", () => attempt(drawTab));
  attempt(drawTab);
  pollApprovals();
}

// Forms are sent by this script alone, never by the browser.
document.addEventListener("submit", (event) => event.preventDefault());
if (location.pathname === "/login") {
  find("#login").addEventListener("submit", () => attempt(logIn));
} else {
  startMainPage();
}
