// @ts-check
// The guard keeps a press that was aimed at one thing from landing on a button that has just taken its place.
// It does not ask why a button moved. It compares how each one appears, at every frame and again at the click.

/** How long a button must have stood still before a press on it begins. */
const guardMillis = 700;

/**
 * How each button last appeared, and since when.
 * @type {WeakMap<HTMLButtonElement, {appearance: string, since: number}>}
 */
let lastSeen = new WeakMap();

/** When the last press of a finger or mouse began. */
let pointerDownAt = -Infinity;

/**
 * When the key that is now down was pressed.
 * @type {number | undefined}
 */
let keyDownAt;

/**
 * Says where on the screen a button is, and what it reads.
 * @param {HTMLButtonElement} button
 * @returns {string}
 */
function appearanceOf(button) {
  const { x, y, width, height } = button.getBoundingClientRect();
  const frame = [screenX, screenY, outerWidth - innerWidth, outerHeight - innerHeight, devicePixelRatio];
  const pinch = [visualViewport?.offsetLeft, visualViewport?.offsetTop, visualViewport?.scale];
  // A window that has just come to the front may have been covered. Lock works at the first click even so.
  const inFront = button.closest(".question") === null || document.hasFocus();
  return JSON.stringify([x, y, width, height, frame, pinch, inFront, button.textContent, button.value]);
}

/**
 * Returns the time from which a press on the button counts. A change in its appearance restarts its guard.
 * @param {HTMLButtonElement} button
 * @returns {number}
 */
function readyAt(button) {
  const appearance = appearanceOf(button);
  let record = lastSeen.get(button);
  if (record?.appearance !== appearance) {
    record = { appearance, since: performance.now() };
    lastSeen.set(button, record);
  }
  return record.since + guardMillis;
}

/** Dims, at every frame, the buttons that take no press. Unlike `disabled`, this keeps the keyboard's focus. */
function dimGuardedButtons() {
  const buttons = [...document.querySelectorAll("button")];
  // All are measured before any is changed, so that the browser lays the page out once.
  const guarded = buttons.filter((button) => readyAt(button) > performance.now());
  for (const button of buttons) {
    const disabled = String(guarded.includes(button));
    if (button.ariaDisabled !== disabled) button.ariaDisabled = disabled;
  }
  requestAnimationFrame(dimGuardedButtons);
}

/**
 * Returns when the press that made a click began. A click from a screen reader has neither a pointer nor a key.
 * @param {MouseEvent} click
 * @returns {number}
 */
function pressedAt(click) {
  const isFromPointer = click.detail > 0;
  if (isFromPointer) return pointerDownAt;
  return keyDownAt ?? click.timeStamp;
}

/**
 * Stops a click whose press began before its button had stood still.
 * @param {MouseEvent} event
 */
function checkClick(event) {
  const button = event.target instanceof Element && event.target.closest("button");
  if (!button) return;
  if (pressedAt(event) < readyAt(button)) {
    event.preventDefault();
    event.stopImmediatePropagation();
    button.animate({ outline: ["3px solid var(--bad)", "3px solid transparent"] }, guardMillis);
  }
  // Any press restarts the guard of all of a question's buttons, so a run of taps never gets through.
  const answers = button.closest(".question")?.querySelectorAll("button") ?? [];
  for (const answer of answers) {
    lastSeen.delete(answer);
  }
}

/** @param {PointerEvent} event */
function notePointerDown(event) {
  pointerDownAt = event.timeStamp;
}

/** @param {KeyboardEvent} event */
function noteKeyDown(event) {
  if (event.repeat) {
    // A key that repeats was pressed earlier, perhaps in another window.
    keyDownAt ??= -Infinity;
  } else {
    keyDownAt = event.timeStamp;
  }
}

/** Forgets the key a moment later, since the space bar clicks just after it is released. */
function noteKeyUp() {
  setTimeout(() => {
    keyDownAt = undefined;
  });
}

function restartEveryGuard() {
  lastSeen = new WeakMap();
}

/** Guards every button of the page, present and future. */
export function guardButtons() {
  const beforeOthers = { capture: true };
  addEventListener("click", checkClick, beforeOthers);
  addEventListener("pointerdown", notePointerDown, beforeOthers);
  addEventListener("keydown", noteKeyDown, beforeOthers);
  addEventListener("keyup", noteKeyUp, beforeOthers);
  // No frame is drawn while the page is out of sight, so nothing else would notice its return.
  document.addEventListener("visibilitychange", restartEveryGuard);
  dimGuardedButtons();
}
