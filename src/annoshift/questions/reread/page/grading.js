// Going through the cases, and answering them.

// Each label's part of the page. The keys answer the `active` one.
const questions = [...document.querySelectorAll(".question")].map((row, number) => (
  {...sheet.labels[number], row, buttons: [...row.querySelectorAll(".choice")], field: row.querySelector("input")}
));
let at = 0, active = questions[0], undoable = [];

const current = () => work.cases[sheet.codes[at]];
const isTyping = () => Boolean(work && active.field) && active.field.value !== (current()[active.column]?.label ?? "");

const theRest = () => questions.filter(({column, choices}) => choices.length && !isGiven(current()[column]));

// The next case that still needs an answer, going round; or null.
function nextToDo(from) {
  const places = sheet.codes.map((_, step) => (from + step) % sheet.codes.length);
  return places.find(place => !isDone(work.cases[sheet.codes[place]])) ?? null;
}

// The labels in turn, starting with the one after the active one and going round.
function following() {
  const from = questions.indexOf(active) + 1;
  return [...questions.slice(from), ...questions.slice(0, from)];
}

// After a tap the list stays still, so that no other finding moves under the finger.
function activate(question, scroll = attention.byKey) {
  active = question;
  for (const own of questions) own.row.classList.toggle("active", own === active);
  if (questions.length > 1 && scroll) active.row.scrollIntoView({block: "nearest"});
  if (active.field && !document.activeElement.matches("button:not(.question *)")) {
    active.field.focus();
    active.field.select();
  } else if (document.activeElement.matches(".question:not(.active) *")) document.activeElement.blur();
}

function showAnswer() {
  const cells = current(), finished = nextToDo(0) === null;
  for (const {column, choices, buttons, row} of questions) {
    buttons.forEach((button, number) => { button.ariaPressed = choices[number] === cells[column]?.label; });
    row.classList.toggle("ungradable", Boolean(cells[column]?.reason));
  }
  $("ungradable").ariaPressed = COLUMNS.every(column => cells[column]?.reason);
  $("ungradable").title = cells[COLUMNS[0]]?.reason ?? "";
  if ($("rest")) $("left").textContent = theRest().length;  // some may be out of sight
  $("later").ariaPressed = isGiven(cells[LATER]);
  $("back").ariaDisabled = at === 0;
  $("next").ariaDisabled = at === sheet.codes.length - 1;
  $("undo").ariaDisabled = !undoable.length;
  $("pending").ariaDisabled = finished;
  $("reader").textContent = readers.name;
  $("progress").textContent = `${work.unsaved ? "Not saved. " : ""}${finished ? "All done: " : ""}${tally()}`;
  $("save").classList.toggle("due", finished && work.unsaved);
}

function showTyped(among = questions) {
  for (const {column, field} of among) if (field) field.value = current()[column]?.label ?? "";
}

function show(place) {
  const before = at;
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
    if (at !== before) $("columns").scrollTop = 0;
  }
  if (at !== before) attention.since = performance.now();
  if ($("viewer")) viewer.show(at); else $("case").ariaBusy = false;
  showTyped();
  activate(questions.find(({column}) => !isGiven(current()[column])) ?? questions[0], true);
  showAnswer();
}

function remember(undoing) {
  if (undoing.length) undoable.push(undoing);
}

// `cells` are by column.
function record(cells, words) {
  remember(work.write(Object.entries(cells).map(([column, cell]) => ({code: sheet.codes[at], column, cell}))));
  const last = nextToDo(0) === null ? " All are done: save, and send back the file." : "";
  tell(`Case ${at + 1}: ${words}.${last}${storage.works ? "" : " This browser keeps nothing, so save often."}`, !storage.works);
}

const goOn = () => show(nextToDo(at + 1) ?? at + 1);

// No case gets a label unseen.
function mayLabel() {
  if ($("case").ariaBusy !== "true") return attention.allows();
  tell("Nothing was recorded, since the image isn't shown.", true);
}

// A label takes back "can't be graded" for the whole case, and the label that completes a case takes back "later".
function recordLabel({column}, label) {
  const cells = {...$("ungradable").ariaPressed === "true" ? everyLabel({}) : {}, [column]: {label}};
  if (isAnswered({...current(), ...cells})) cells[LATER] = {};
  record(cells, `${questions.length > 1 ? `${column} ` : ""}${label || "cleared"}`);
}

// On to the next label that the case needs, or the next case. Among several labels, a correction stays on its case.
function afterLabel(wasDone) {
  const next = [active, ...following()].find(({column}) => !isGiven(current()[column]));
  if (!next && !(wasDone && questions.length > 1)) return goOn();
  activate(next ?? active);
  showAnswer();
}

// Record a number that was typed, and only `then` do something else.
function takeTyped(then) {
  if (!isTyping()) return then();
  const question = active, {field, usual} = question, label = field.value.trim() && plainNumber(field.value);
  const take = () => {
    recordLabel(question, label);
    showTyped();
    showAnswer();
    then();
  };
  field.focus();
  if (label === null) return tell(`“${field.value}” wasn't recorded. Type a number, such as 2.8, with no mark between thousands.`, true);
  if (!mayLabel()) return;
  if (!isUnusual(question, label)) return take();
  const [low, high] = usual.map(end => Number(end.toPrecision(3)));
  field.select();
  ask(`Is ${label} right?`, `In the data, ${question.column} runs from about ${low} to ${high}.`, [["n", "No, type it again"], ["y", `Yes, record ${label}`, take]]);
}

function startAfresh() {
  undoable = [];
  tell("Grade as you usually do, the hard cases too. When you stop, save.");
  show(nextToDo(0) ?? 0);
}

// The second click of a double click would answer the next case unseen.
function onAnswer(button, act) {
  button.onclick = event => { if (event.detail < 2) act(); };
}

for (const question of questions) {
  question.buttons.forEach((button, number) => onAnswer(button, () => takeTyped(() => {
    if (!mayLabel()) return;
    const wasDone = isDone(current());
    active = question;
    recordLabel(question, question.choices[number]);
    afterLabel(wasDone);
  })));
  if (!question.field) continue;
  question.field.onfocus = () => { if (question !== active) takeTyped(() => activate(question)); };
  onAnswer(question.row.querySelector(".enter"), () => {
    const wasDone = isDone(current());
    takeTyped(() => {
      const label = current()[question.column]?.label;
      if (!label || !mayLabel()) return;
      recordLabel(question, label);
      afterLabel(wasDone);
    });
  });
}

if ($("rest")) onAnswer($("rest"), () => takeTyped(() => {
  if (!mayLabel()) return;
  const rest = theRest();
  const cells = Object.fromEntries(rest.map(({column, choices}) => [column, {label: choices[0]}]));
  if (isAnswered({...current(), ...cells})) cells[LATER] = {};
  const raised = questions.filter(({column, choices}) => current()[column]?.label && current()[column].label !== choices[0]);
  record(cells, [...raised.map(({column}) => `${column} ${current()[column].label}`), `${counted(rest.length, "finding")} set to the lowest`].join(", "));
  afterLabel(false);
}));

onAnswer($("later"), () => takeTyped(() => {
  if (!attention.allows()) return;
  record({[LATER]: {label: "yes"}}, "for later");
  goOn();
}));

// An image that failed to open can't be graded, but one that is still opening may be.
onAnswer($("ungradable"), () => {
  if (!($("missing")?.textContent ? attention.allows() : mayLabel())) return;
  const reason = current()[COLUMNS[0]]?.reason ?? "";
  $("other").value = sheet.reasons.includes(reason) ? "" : reason;
  $("why").showModal();
});

function giveReason(reason) {
  $("why").close();
  record({...everyLabel({reason}), [LATER]: {}}, `${sheet.ungradable[0]} (${reason})`);
  goOn();
}

document.querySelectorAll(".reason").forEach((button, number) => onAnswer(button, () => giveReason(sheet.reasons[number])));
$("why").querySelector("form").onsubmit = event => {
  event.preventDefault();
  giveReason($("other").value.trim());
};
$("clear").onclick = () => {
  if (!attention.allows()) return;
  record({...everyLabel({}), [LATER]: {}}, "cleared");
  show(at);
};
$("undo").onclick = () => {
  if (attention.away) return askWho();
  if (!undoable.length) return;
  const wanted = undoable.pop(), changes = work.untouched(wanted), codes = new Set(wanted.map(change => change.code));
  const place = sheet.codes.indexOf(wanted[0].code);
  // What is put back has a new time, which the steps before this one must now expect.
  for (const {code, column, time} of work.write(changes)) {
    const earlier = undoable.flat().findLast(change => change.code === code && change.column === column);
    if (earlier) earlier.time = time;
  }
  const what = codes.size > 1 ? counted(codes.size, "case") : `Case ${place + 1}`;
  tell(changes.length ? `${what}: undone.` : `${what} has been answered again since, so nothing was undone.`, !changes.length);
  show(place);
};
$("back").onclick = () => takeTyped(() => show(at - 1));
$("next").onclick = () => takeTyped(() => show(at + 1));
$("overview").onclick = () => takeTyped(() => showOverview(at, show));
$("pending").onclick = () => { $("cases").close(); show(nextToDo(at + 1) ?? at); };
$("help").onclick = () => $("guide").showModal();
$("reader").onclick = () => takeTyped(askWho);
$("save").onclick = () => takeTyped(saveSheet);
$("load").onclick = () => takeTyped(() => attention.away ? askWho() : $("file").click());
$("file").onchange = async () => {
  await loadSheet($("file").files[0]);
  $("file").value = "";
};
document.querySelectorAll(".close").forEach(button => { button.onclick = () => button.closest("dialog").close(); });

// Another tab has stored something. Loading a sheet there stores every case, so this waits for the last.
let recalling;
onstorage = () => {
  clearTimeout(recalling);
  if (work) recalling = setTimeout(() => {
    const typing = isTyping();
    readers.recall();
    work.recall();
    showTyped(questions.filter(question => !(typing && question === active)));
    showAnswer();
  });
};
onbeforeunload = event => { if (readers.held.some(own => own.unsaved && (own === work || !storage.works)) || isTyping()) event.preventDefault(); };
