// Going through the cases, and answering them.

const choiceButtons = [...document.querySelectorAll(".choice")], field = $("value");
let at = 0, undoable = [], afterNaming = null;

const current = () => work.answers[sheet.codes[at]] ?? {};
const isTyping = () => Boolean(field) && field.value !== (current().label ?? "");

function tell(text, fault = false) {
  $("message").textContent = text;
  $("message").classList.toggle("fault", fault);
}

// The next case that still needs an answer, going round; or null.
function nextToDo(from) {
  const places = sheet.codes.map((_, step) => (from + step) % sheet.codes.length);
  return places.find(place => !isDone(work.answers[sheet.codes[place]])) ?? null;
}

function showAnswer() {
  const answer = current(), finished = nextToDo(0) === null;
  choiceButtons.forEach((button, number) => { button.ariaPressed = sheet.choices[number] === answer.label; });
  $("ungradable").ariaPressed = Boolean(answer.reason);
  $("ungradable").title = answer.reason ?? "";
  $("later").ariaPressed = Boolean(answer.later);
  $("back").ariaDisabled = at === 0;
  $("next").ariaDisabled = at === sheet.codes.length - 1;
  $("undo").ariaDisabled = !undoable.length;
  $("pending").ariaDisabled = finished;
  $("reader").textContent = work.name || "Your name";
  $("progress").textContent = `${work.unsaved ? "Not saved. " : ""}${finished ? "All done: " : ""}${tally()}`;
  $("save").classList.toggle("due", finished && work.unsaved > 0);
}

function show(place) {
  const moved = place !== at;
  at = Math.min(Math.max(place, 0), sheet.codes.length - 1);
  $("place").textContent = `Case ${at + 1} of ${sheet.codes.length}`;
  $("code").textContent = sheet.codes[at];
  if ($("columns")) {
    $("columns").firstChild.replaceChildren(...sheet.columns.map(([name, cells]) => {
      const row = document.createElement("div");
      for (const [tag, text] of [["dt", name], ["dd", cells[at]]]) {
        row.append(Object.assign(document.createElement(tag), {textContent: text, dir: "auto"}));
      }
      return row;
    }));
    if (moved) $("columns").scrollTop = 0;
  }
  if ($("viewer")) viewer.show(at); else $("case").ariaBusy = false;
  if (field) {
    field.value = current().label ?? "";
    if (!document.activeElement.matches("button")) field.select();
  }
  showAnswer();
}

function record(answer, words) {
  if (!sameAnswer(current(), answer)) {
    undoable.push([at, current()]);
    work.set(sheet.codes[at], answer);
  }
  const next = nextToDo(0) === null ? " That was the last: save, and send back the file." : "";
  tell(`Case ${at + 1}: ${words}.${next}${storage.works ? "" : " This browser keeps nothing, so save often."}`, !storage.works);
}

function answerAndGoOn(answer, words) {
  record(answer, words);
  show(nextToDo(at + 1) ?? at + 1);
}

// No case gets an answer unseen.
function isShown() {
  if ($("case").ariaBusy === "true") tell("Nothing was recorded, since the image isn't shown.", true);
  return $("case").ariaBusy !== "true";
}

// Record a number that was typed, before anything else is done. Gives false if it can't be read.
function takeTyped() {
  if (!isTyping()) return true;
  const label = field.value.trim() && plainNumber(field.value);
  if (label === null) {
    tell(`“${field.value}” wasn't recorded. Type a number, such as 2.8, with no mark between thousands.`, true);
    field.focus();
    return false;
  }
  if (!isShown()) return false;
  record({label}, label || "cleared");
  field.value = label;
  showAnswer();
  return true;
}

function askName(then = null) {
  afterNaming = then;
  $("who-note").textContent = work.name
    ? "Under another name, you start a sheet of your own, and see nobody else's answers."
    : "Your name goes in the saved sheet, so that several readers can be told apart.";
  $("names").replaceChildren(...work.names.map(name => new Option(name)));
  $("name").value = work.name;
  $("claim").hidden = !work.unclaimed;
  $("who").showModal();
  $("name").select();
}

function save() {
  if (!work.name) return askName(save);
  saveSheet();
  const left = sheet.codes.filter(code => !isDone(work.answers[code])).length;
  tell(`Saved ${sheet.name} to your downloads. ${left ? `${counted(left, "case")} still to do.` : "Send it back."}`);
  showAnswer();
}

function startAfresh() {
  undoable = [];
  show(nextToDo(0) ?? 0);
}

// The second click of a double click would answer the next case unseen.
function onAnswer(button, act) {
  button.onclick = event => { if (event.detail < 2) act(); };
}

choiceButtons.forEach((button, number) => {
  const label = sheet.choices[number];
  onAnswer(button, () => isShown() && answerAndGoOn({label}, label));
});
document.querySelectorAll(".reason").forEach((button, number) => onAnswer(button, () => giveReason(sheet.reasons[number])));
onAnswer($("later"), () => takeTyped() && answerAndGoOn({...current(), later: true}, "for later"));
onAnswer($("ungradable"), () => {
  if (!isShown()) return;
  $("other").value = sheet.reasons.includes(current().reason) ? "" : current().reason ?? "";
  $("why").showModal();
});
if (field) onAnswer($("enter"), () => {
  if (takeTyped() && current().label) answerAndGoOn({label: current().label}, current().label);
});

function giveReason(reason) {
  $("why").close();
  answerAndGoOn({reason}, `${sheet.ungradable[0]} (${reason})`);
}

$("why").querySelector("form").onsubmit = event => {
  event.preventDefault();
  giveReason($("other").value.trim());
};
$("who").querySelector("form").onsubmit = event => {
  event.preventDefault();
  const before = work.reader;
  work.choose($("name").value, $("mine").checked);
  $("who").close();
  if (work.reader !== before) {
    tell("");
    return startAfresh();
  }
  showAnswer();
  afterNaming?.();
};
$("clear").onclick = () => { record({}, "cleared"); show(at); };
$("undo").onclick = () => {
  if (!undoable.length) return;
  const [place, answer] = undoable.pop();
  work.set(sheet.codes[place], answer);
  tell(`Case ${place + 1}: undone.`);
  show(place);
};
$("back").onclick = () => takeTyped() && show(at - 1);
$("next").onclick = () => takeTyped() && show(at + 1);
$("overview").onclick = () => takeTyped() && showOverview(at, show);
$("pending").onclick = () => { $("cases").close(); show(nextToDo(at + 1) ?? at); };
$("help").onclick = () => $("guide").showModal();
$("reader").onclick = () => takeTyped() && askName();
$("save").onclick = () => takeTyped() && save();
$("load").onclick = () => takeTyped() && $("file").click();
$("file").onchange = async () => {
  const [file] = $("file").files;
  try {
    tell(loadSheet(await file.text()));
    startAfresh();
  } catch (error) {
    tell(`Nothing was loaded from ${file.name}. ${error.message}.`, true);
  }
  $("file").value = "";
};
document.querySelectorAll(".close").forEach(button => { button.onclick = () => button.closest("dialog").close(); });

onstorage = () => {
  const typing = isTyping();
  work.recall();
  if (field && !typing) field.value = current().label ?? "";
  showAnswer();
};
onbeforeunload = event => { if (work.unsaved || isTyping()) event.preventDefault(); };

function start() {
  const unsure = work.open();
  startAfresh();
  tell("Grade as you usually do, the hard cases too. When you stop, save.");
  if (unsure) askName();
}
