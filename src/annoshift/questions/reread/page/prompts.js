// What the page tells the reader, and asks.

function buttonFor(words, act, key = null) {
  const button = Object.assign(document.createElement("button"), {type: "button", textContent: words, dir: "auto"});
  // The second click of a double click would land on whatever the first brought up.
  button.onclick = event => { if (event.detail < 2) act(); };
  if (key) giveKey(button, key);
  return button;
}

function tell(text, fault = false, button = null) {
  $("message").replaceChildren(text, button ?? "");
  $("message").classList.toggle("fault", fault);
}

// Each option is [key, words, act]. None has the focus, so that a stray Enter chooses none.
function ask(title, note, options, items = []) {
  $("ask-title").textContent = title;
  $("ask-note").textContent = note;
  $("ask-items").replaceChildren(...items.map(text => Object.assign(document.createElement("li"), {textContent: text})));
  $("ask-options").replaceChildren(...options.map(([key, words, act]) => buttonFor(words, () => { $("ask").close(); act?.(); }, key)));
  $("ask").showModal();
  $("ask-title").focus();
}

// Whether the reader has had a look at the case, and is still the one who gave their name.
const attention = {
  LOOK: 400,  // ms: nobody reads a case in less
  AWAY: 30 * 60_000,  // ms without an answer, after which someone else may have sat down
  since: 0,  // when the case came on the screen
  pressed: 0,  // when the last key or button went down, which is earlier than a busy page hears of it
  byKey: false,
  answered: 0,

  get away() { return Date.now() - this.answered > this.AWAY; },
  begin() {
    this.answered = Date.now();
    this.since = performance.now();
  },

  // A press that is too soon starts the wait again, so that no run of presses gets through.
  allows() {
    if (this.away) return void askWho();
    if (this.pressed - this.since >= this.LOOK) return Boolean(this.answered = Date.now());
    this.since = performance.now();
    tell(`That came too soon after case ${at + 1} appeared, so it wasn't recorded.`, true);
  },
};

// A key presses its button with a click that the page makes itself, which is no new press.
for (const kind of ["keydown", "click"]) {
  document.addEventListener(kind, event => {
    if (kind === "keydown" || event.isTrusted) Object.assign(attention, {pressed: event.timeStamp, byKey: !event.detail});
  }, {capture: true});
}
