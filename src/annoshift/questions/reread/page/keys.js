// The keyboard. A button's `data-key` presses it, and is shown on it.

const KEY_NAMES = {
  ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", PageUp: "PgUp", PageDown: "PgDn", Escape: "Esc", Delete: "Del", "-": "−",
};
const ROMAN = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"];

function giveKey(button, key) {
  button.dataset.key = button.ariaKeyShortcuts = key;
  const shown = KEY_NAMES[key] ?? (key.length > 1 ? key : key.toUpperCase());
  if (shown !== button.textContent.toUpperCase()) button.dataset.shown = shown;
}

// A key never gives a label that reads as another key: 2 gives 2Mild, II or nothing, and B gives B or nothing.
// Labels in words count from 0, as grades do.
function choiceKeys(choices, taken) {
  const usable = keys => keys.every(key => key && !taken.includes(key)) && new Set(keys).size === keys.length;
  const numbered = choices.map(choice => choice.replace(/\b[IVX]+(?=[a-cA-C]?\b)/g, word => ROMAN.indexOf(word) + 1 || "10"));
  const digits = numbered.map(choice => choice.match(/^\D*(\d)\D*$/)?.[1]);
  const letters = choices.map(choice => choice.match(/^[a-z]$/i)?.[0].toLowerCase());
  const spare = `${numbered.some(choice => /\d/.test(choice)) ? "" : "0123456789"}abcdefghijklmnopqrstuvwxyz`;
  return [digits, letters].find(usable) ?? [...spare].filter(key => !taken.includes(key) && !letters.includes(key));
}

const keyed = () => [...document.querySelectorAll("[data-key]")];
for (const button of keyed()) giveKey(button, button.dataset.key);
const TAKEN = keyed().filter(button => !button.closest("dialog")).map(button => button.dataset.key);
for (const {choices, buttons} of questions) {
  choiceKeys(choices, TAKEN).slice(0, buttons.length).forEach((key, number) => giveKey(buttons[number], key));
}

const ARROWS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};

// Among several findings, ↑ and ↓ go to the one before or after, and a capital to the next that starts with it.
function findingFor({key, shiftKey}) {
  if (!shiftKey) return {ArrowDown: following()[0], ArrowUp: following().at(-2)}[key];
  return /^\p{L}$/u.test(key) && (following().find(({column}) => folded(column).startsWith(folded(key))) ?? active);
}

function actionOf(event) {
  const {target} = event, dialog = document.querySelector("dialog[open]"), {field} = active;
  const key = event.key.length > 1 ? event.key : event.key.toLowerCase().replace("=", "+").replace(" ", "Space");
  const press = button => button && (() => (!event.repeat || button.closest("#tools, #back, #next")) && button.click());
  const within = part => keyed().find(own => own.dataset.key === key && own.closest("dialog, .question") === part);
  if (event.altKey) return null;
  if (event.ctrlKey || event.metaKey) return !dialog && press({s: $("save"), z: !isTyping() && $("undo")}[key]);
  if (["Enter", "Space"].includes(key) && (dialog || target.matches("button"))) return event.repeat && !target.matches("input") && (() => {});
  if (dialog) return !target.matches("input") && press(within(dialog));
  const finding = questions.length > 1 && !target.matches("[type=range]") && findingFor(event);
  if (finding) return () => takeTyped(() => activate(finding));
  if (target === field && isTyping()) {
    return key === "Escape" ? () => showTyped() : ["Enter", "Space"].includes(key) && press(within(active.row) ?? within(null));
  }
  if ($("viewer") && event.shiftKey && key in ARROWS) return () => viewer.pan(...ARROWS[key]);
  if (/Up$|Down$/.test(key)) {  // these are a focused slider's, while ← and → always change the case
    const by = (key.endsWith("Up") ? 1 : -1), far = key.startsWith("Page") ? 10 : 1;
    if (target.matches("[type=range], #columns")) return null;
    if ($("viewer") && !$("slices").hidden) return () => viewer.scroll(by * (questions.length > 1 ? 1 : far));
    return $("columns") && (() => $("columns").scrollBy(0, -by * far * 40));
  }
  if (field && /^[-+\d.,]$/.test(key) && target !== field) {  // and the key goes on, into it
    field.focus();
    field.select();
  }
  return press(within(active.row) ?? within(null));
}

document.onkeydown = event => {
  const act = event.key && actionOf(event);
  if (!act) return;
  event.preventDefault();
  act();
};

// After a click, Space or Enter mustn't press that button again, nor ↑ move the slider.
document.addEventListener("click", event => {
  if (event.detail && !event.target.closest("dialog")) event.target.closest("button, [type=range]")?.blur();
}, {capture: true});
