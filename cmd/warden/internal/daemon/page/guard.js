// @ts-check
// Keeps a press that was aimed at one thing from landing on a button that has just taken its place.
// It knows no causes: it compares how each button appears to the person, at every frame and again at the click.

/** How long a button must have stood still before a press on it begins. */
const guardMillis = 700;

/** @type {WeakMap<HTMLButtonElement, {appearance: string, since: number}>} */
let standing = new WeakMap();

/** When the last press of a finger or mouse began. */
let pointerDownAt = -Infinity;

/** When the key that is now down was pressed. @type {number | undefined} */
let keyDownAt;

/** Returns the buttons that answer the same request as this one. @type {(button: Element) => HTMLButtonElement[]} */
const answersBeside = (button) => [...(button.closest(".request")?.querySelectorAll("button") ?? [])];

/** Says where on the screen a button is, and what it reads. @type {(button: HTMLButtonElement) => string} */
function appearanceOf(button) {
  const { x, y, width, height } = button.getBoundingClientRect();
  const frame = [screenX, screenY, outerWidth - innerWidth, outerHeight - innerHeight, devicePixelRatio];
  const pinch = [visualViewport?.offsetLeft, visualViewport?.offsetTop, visualViewport?.scale];
  // A window that has just come to the front may have been covered. Lock works at the first click even so.
  const inFront = button.closest(".request") === null || document.hasFocus();
  return JSON.stringify([x, y, width, height, frame, pinch, inFront, button.textContent, button.value]);
}

/** Returns the time from which a press on the button counts. @type {(button: HTMLButtonElement) => number} */
function readyAt(button) {
  const appearance = appearanceOf(button);
  let record = standing.get(button);
  if (record?.appearance !== appearance) {
    record = { appearance, since: performance.now() };
    standing.set(button, record);
  }
  return record.since + guardMillis;
}

/** Dims the buttons that take no press. Unlike `disabled`, this keeps the keyboard's focus. @type {() => void} */
function watch() {
  const buttons = [...document.querySelectorAll("button")];
  const guarded = buttons.map((button) => String(readyAt(button) > performance.now()));
  buttons.forEach((button, i) => {
    if (button.ariaDisabled !== guarded[i]) button.ariaDisabled = guarded[i];
  });
  requestAnimationFrame(watch);
}

/** Stops a click whose press began before its button had stood still. @type {(event: MouseEvent) => void} */
function checkClick(event) {
  const button = event.target instanceof Element && event.target.closest("button");
  if (!button) return;
  // A click from a screen reader has neither a pointer nor a key.
  const pressedAt = event.detail > 0 ? pointerDownAt : (keyDownAt ?? event.timeStamp);
  if (pressedAt < readyAt(button)) {
    event.preventDefault();
    event.stopImmediatePropagation();
    button.animate({ outline: ["3px solid var(--bad)", "3px solid transparent"] }, guardMillis);
  }
  // Any press restarts a request's guard, so a run of taps never gets through.
  for (const answer of answersBeside(button)) standing.delete(answer);
}

/** A key that repeats was pressed earlier, perhaps in another window. @type {(event: KeyboardEvent) => void} */
function noteKey(event) {
  keyDownAt = event.repeat ? (keyDownAt ?? -Infinity) : event.timeStamp;
}

/** Guards every button of the page, present and future. @type {() => void} */
export function guardButtons() {
  const first = { capture: true };
  addEventListener("click", checkClick, first);
  addEventListener("pointerdown", (event) => (pointerDownAt = event.timeStamp), first);
  addEventListener("keydown", noteKey, first);
  // The space bar clicks just after it is released.
  addEventListener("keyup", () => setTimeout(() => (keyDownAt = undefined)), first);
  // No frame is drawn while the page is out of sight.
  document.addEventListener("visibilitychange", () => (standing = new WeakMap()));
  watch();
}
