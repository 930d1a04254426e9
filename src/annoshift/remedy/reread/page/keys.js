// The keyboard. A button's `data-key` presses it, and is shown on it.

// A key never gives a label that reads as another key: 2 gives 2Mild or nothing, and B gives B or nothing.
function choiceKeys(taken) {
  const usable = keys => keys.every(key => key && !taken.includes(key)) && new Set(keys).size === keys.length;
  const digits = sheet.choices.map(choice => choice.match(/^\D*(\d)\D*$/)?.[1]);
  const letters = sheet.choices.map(choice => choice.match(/^[a-z]$/i)?.[0].toLowerCase());
  const spare = sheet.choices.some(choice => /\d/.test(choice)) ? "abcdefghijklmnopqrstuvwxyz" : "123456789";
  return [digits, letters].find(usable) ?? [...spare].filter(key => !taken.includes(key) && !letters.includes(key));
}

const keyed = () => [...document.querySelectorAll("[data-key]")];
choiceKeys(keyed().filter(button => !button.closest("dialog")).map(button => button.dataset.key))
  .forEach((key, number) => { if (choiceButtons[number]) choiceButtons[number].dataset.key = key; });
for (const button of keyed()) {
  const key = button.ariaKeyShortcuts = button.dataset.key;
  const names = {ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc", Delete: "Del", "-": "−"};
  const shown = names[key] ?? (key.length > 1 ? key : key.toUpperCase());
  if (shown !== button.textContent.toUpperCase()) button.dataset.shown = shown;
}

const ARROWS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};

function actionOf(event) {
  const {target} = event, dialog = document.querySelector("dialog[open]");
  const key = event.key.length > 1 ? event.key : event.key.toLowerCase().replace("=", "+");
  const press = button => button && (() => (!event.repeat || button.closest("#tools, #back, #next")) && button.click());
  if (event.altKey) return null;
  if (event.ctrlKey || event.metaKey) return !dialog && press({s: $("save"), z: !isTyping() && $("undo")}[key]);
  if (key === "Enter") return target === field ? press($("enter")) : event.repeat && (() => {});
  if (dialog) return !target.matches("input") && press(keyed().find(own => own.dataset.key === key && dialog.contains(own)));
  if (target === field && isTyping()) return key === "Escape" && (() => show(at));
  if ($("viewer") && event.shiftKey && key in ARROWS) return () => viewer.pan(...ARROWS[key]);
  if (/Up$|Down$/.test(key)) {  // these are a focused slider's, while ← and → always change the case
    const by = (key.startsWith("Page") ? 10 : 1) * (key.endsWith("Up") ? 1 : -1);
    if (target.matches("[type=range], #columns")) return null;
    if ($("viewer") && !$("slices").hidden) return () => viewer.scroll(by);
    return $("columns") && (() => $("columns").scrollBy(0, -by * 40));
  }
  if (field && /^[-+\d.,]$/.test(key) && target !== field) field.select();  // and the key goes on, into it
  return press(keyed().find(own => own.dataset.key === key && !own.closest("dialog")));
}

document.onkeydown = event => {
  const act = event.key && actionOf(event);
  if (!act) return;
  event.preventDefault();
  act();
};

// After a click, Space or Enter mustn't answer the next case, nor ↑ move the slider.
document.addEventListener("click", event => {
  if (event.detail && !event.target.closest("dialog")) event.target.closest("button, [type=range]")?.blur();
});
