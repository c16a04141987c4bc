// @ts-check
// All markup comes from the server's html/template. This file only fetches and places it.

import { guardButtons } from "./guard.js";

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
const one = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector));

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

/** @type {(form: HTMLElement | null) => URLSearchParams} */
const fieldsOf = (form) =>
  new URLSearchParams(form instanceof HTMLFormElement ? [...new FormData(form)].map(([name, value]) => [name, String(value)]) : []);

/** @type {(path: string, body?: URLSearchParams) => Promise<Response>} */
async function api(path, body) {
  const response = await fetch(path, { method: body ? "POST" : "GET", body, headers: { "X-Warden-Token": localStorage.token ?? "" } });
  if (response.status === 401 && location.pathname !== "/login") location.replace("/login");
  if (!response.ok) throw new Error(response.status === 401 ? "That is not a good key." : (await response.json()).error);
  return response;
}

/** @type {(path: string) => Promise<DocumentFragment>} */
async function view(path) {
  const holder = document.createElement("template");
  holder.innerHTML = await (await api("/api/view/" + path)).text();
  for (const time of holder.content.querySelectorAll("time")) {
    const format = /** @type {const} */ ({ month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, format);
  }
  return holder.content;
}

/** Runs an action, and shows why it failed. @type {(action: () => Promise<unknown>) => Promise<void>} */
async function attempt(action) {
  try {
    await action();
    one("#notice").textContent = "";
  } catch (error) {
    one("#notice").textContent = error instanceof Error ? error.message : String(error);
  }
}

/** @type {() => Promise<void>} */
async function drawApprovals() {
  const standing = await view("approvals");
  const state = one("data", standing);
  const waiting = (state.dataset.waiting ?? "").split(" ").filter(Boolean);
  const fresh = waiting.filter((id) => !all(".request").some((card) => card.dataset.id === id));
  const cards = await Promise.allSettled(fresh.map((id) => view("request?id=" + id)));
  for (const card of all(".request")) if (!waiting.includes(card.dataset.id ?? "")) card.remove();
  for (const card of cards) if (card.status === "fulfilled") one("#requests").append(card.value);
  one("#locked").hidden = state.getAttribute("value") !== "true";
  one("#count").textContent = waiting.length ? String(waiting.length) : "";
  document.title = waiting.length ? `(${waiting.length}) Warden` : "Warden";
  one("#standing").replaceChildren(standing);
}

let offline = false;

/** @type {() => Promise<void>} */
async function poll() {
  try {
    await drawApprovals();
    if (offline) one("#notice").textContent = "";
    offline = false;
  } catch (error) {
    offline = true;
    one("#notice").textContent = `Warden cannot be reached: ${error instanceof Error ? error.message : error}`;
  }
  setTimeout(poll, 500);
}

let latestDraw = 0;

/** @type {() => Promise<void>} */
async function drawTab() {
  const tab = all("[data-tab]").find((section) => "#" + section.dataset.tab === location.hash) ?? one("[data-tab]");
  for (const section of all("[data-tab]")) section.hidden = section !== tab;
  for (const link of all("nav a")) link.ariaCurrent = link.getAttribute("href") === "#" + tab.dataset.tab ? "page" : null;
  if (!tab.querySelector(".view")) return;
  const draw = ++latestDraw;
  const content = await view(`${tab.dataset.tab}?${fieldsOf(tab.querySelector("form"))}`);
  if (draw === latestDraw) one(".view", tab).replaceChildren(content);
}

document.addEventListener("submit", (event) => event.preventDefault());
if (location.pathname === "/login") {
  one("#login").onsubmit = () =>
    attempt(async () => {
      localStorage.token = (await (await api("/api/auth/login", fieldsOf(one("#login")))).json()).token;
      location.replace("/");
    });
} else {
  guardButtons();
  one("#requests").onclick = ({ target }) => {
    const button = target instanceof Element && target.closest("button");
    if (!button) return;
    const id = button.closest("article")?.dataset.id;
    attempt(() => api("/api/approvals/" + id, new URLSearchParams({ answer: button.value })));
  };
  one("#lock").onclick = () => attempt(() => api("/api/lock", new URLSearchParams()));
  one("#logout").onclick = () =>
    attempt(async () => {
      await api("/api/auth/logout", new URLSearchParams());
      localStorage.clear();
      location.replace("/login");
    });
  window.onhashchange = document.oninput = () => attempt(drawTab);
  attempt(drawTab);
  poll();
}
