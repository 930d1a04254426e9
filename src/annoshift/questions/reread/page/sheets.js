// The sheet that the page saves, and loads again.

// An apostrophe keeps a spreadsheet from running text as a formula. report/spreadsheets.py has the same rule.
const guarded = text => isNaN(text) ? text.replace(/(^|[;,\t\r\n])(?=[\s"]*[=+\-@]\s*\S)/g, "$1'") : text;
const unguarded = text => text.replace(/(^|[;,\t\r\n])'(?=[\s"]*[=+\-@]\s*\S)/g, "$1");

const stampOf = time => time ? new Date(time).toISOString() : "";
const timeOf = text => Date.parse(text.match(/^\d{4}-\d\d-\d\dT[\d:.]+Z/)?.[0]) || 0;

// A typed number with a decimal point, or null. 2,8 is 2.8, but 1,234 could be either.
function plainNumber(text) {
  const plain = text.trim().replace("−", "-").replace(",", ".");
  const doubtful = /^[-+−]?[1-9]\d{0,2},\d{3}$/.test(text.trim());
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?$/i.test(plain) && !doubtful ? String(Number(plain)) : null;
}

// Whether a typed number lies beyond the data's labels by more than a quarter of their range.
function isUnusual({choices, usual}, label) {
  if (choices.length || !usual || !label) return false;
  const [low, high] = usual;
  return Math.max(low - label, label - high) > (high - low) / 4;
}

function sheetText() {
  const {code, reader, reason, time, formerly, saved} = sheet.head;
  const rows = Object.entries(work.cases).map(([own, cells]) => [
    [code, own],
    ...COLUMNS.map(column => [column, wordsOf(cells[column])]),
    [reader, readers.name],
    [reason, COLUMNS.map(column => cells[column]?.reason).find(Boolean)],
    [LATER, cells[LATER]?.label],
    [time, stampOf(Math.max(0, ...Object.values(cells).map(cell => cell.time)))],
    ...readers.formerly.length ? [[formerly, readers.formerly.join(" | ")]] : [],
    ...COLUMNS.map(column => [saved + column, cells[column] && `${stampOf(cells[column].time)}: ${wordsOf(cells[column])}`]),
  ]);
  const table = [rows[0].map(([name]) => name), ...rows.map(row => row.map(([, text]) => text ?? ""))];
  return `\ufeff${Papa.unparse(table.map(row => row.map(guarded)), {quotes: true})}\r\n`;
}

// A page isn't told whether a download finished, so the work counts as saved once the reader has seen the file.
function saveSheet() {
  const sent = work.asSaved, reader = readers.name.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  const name = sheet.name.replace(/NAME(?=\.csv$)/, reader.join("-"));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([sheetText()], {type: "text/csv"}));
  link.download = name;
  link.click();
  tell(`Look for ${name} in your downloads.`, false, buttonFor("It is there", () => {
    work.write(work.untouched(sent));
    const left = Object.values(work.cases).filter(cells => !isDone(cells)).length;
    tell(left ? `${counted(left, "case")} still to do.` : `Send back ${name}.`);
    showAnswer();
  }, questions.some(question => question.field) ? null : "Enter"));
}

// The answer that a sheet's cell stands for, or null.
function answerIn(text, {choices}) {
  const number = plainNumber(text);
  const same = choice => folded(choice) === folded(text) || (number !== null && Number(choice) === Number(number));
  const label = text && (choices.length ? choices.find(choice => choice === text) ?? choices.find(same) ?? null : number);
  return label !== null ? {label} : sheet.ungradable.includes(folded(text)) ? {reason: "No reason given"} : null;
}

// A sheet's reader and answers, as `Work.compare` takes them. Throws, with the cause, unless every row can be used.
function readSheet(text) {
  if (text.includes("\ufffd")) throw Error("It isn't a CSV file in UTF-8. In a spreadsheet, save it as “CSV UTF-8”");
  const lines = text.split(/(?<=\n)/), above = Math.max(lines.findIndex(line => folded(line).includes(sheet.head.code)), 0);  // such as a title
  const [header = [], ...rows] = Papa.parse(lines.slice(above).join(""), {skipEmptyLines: "greedy"}).data;
  const columns = header.map(name => folded(unguarded(name))), places = new Map();
  const placeOf = name => places.get(name) ?? places.set(name, columns.indexOf(folded(name))).get(name);
  const codes = new Map(sheet.codes.map(code => [folded(code), code]));
  for (const name of [sheet.head.code, ...COLUMNS]) {
    if (placeOf(name) < 0) throw Error(`It has no column “${name}”. Load a file that this page saved`);
    if (placeOf(name) !== columns.lastIndexOf(folded(name))) throw Error(`It has two columns “${name}”. Keep one`);
  }
  const offered = [], seen = new Set(), names = new Map(), formerly = new Set();
  rows.forEach((row, number) => {
    const textIn = name => unguarded(row[placeOf(name)] ?? "").trim(), where = `Row ${above + number + 2}`;
    const written = textIn(sheet.head.code), code = codes.get(folded(written));
    if (row.length > header.length) throw Error(`${where} has more cells than there are columns. Put a number with a comma in quotes`);
    if (!code) throw Error(`${where} has the code “${written}”, which is no case of this page. Load a sheet of these cases`);
    if (seen.has(code)) throw Error(`${where} repeats the case ${code}. Keep one row for each case`);
    seen.add(code);
    const rowTime = timeOf(textIn(sheet.head.time));
    const answers = sheet.labels.map(asked => {
      const {column} = asked, answer = answerIn(textIn(column), asked), copy = textIn(sheet.head.saved + column);
      if (!answer) throw Error(`${where} has “${textIn(column)}” under “${column}”, which isn't a label here. Mend it, or clear it`);
      const hasCopy = placeOf(sheet.head.saved + column) >= 0;
      const edited = hasCopy && !sameAnswer(answer, answerIn(copy.replace(/^\S*Z:/, "").trim(), asked));
      const reason = answer.reason && (textIn(sheet.head.reason) || answer.reason);
      return {code, column, cell: {...answer, reason, time: hasCopy ? timeOf(copy) : rowTime}, edited};
    });
    // A case that was answered in a spreadsheet no longer waits.
    const edited = answers.some(answer => answer.edited), later = textIn(LATER) && !edited ? "yes" : "";
    offered.push(...answers, {code, column: LATER, cell: {label: later, time: rowTime}, edited});
    if (textIn(sheet.head.reader)) names.set(folded(textIn(sheet.head.reader)), textIn(sheet.head.reader));
    for (const name of textIn(sheet.head.formerly).split(" | ").filter(Boolean)) formerly.add(name);
  });
  if (names.size > 1) throw Error("It names more than one reader. Load your own sheet");
  return {name: [...names.values()][0], formerly: [...formerly], offered};
}

// Such as "Case 3: 1 here, and 2 there".
function differences(changes) {
  return changes.map(({code, column, cell}) => {
    const [here, there] = [work.cases[code][column], cell].map(own => own?.reason ? `${wordsOf(own)} (${own.reason})` : wordsOf(own) || "blank");
    return `Case ${sheet.codes.indexOf(code) + 1}${COLUMNS.length > 1 ? `, ${column}` : ""}: ${here} here, and ${there} there`;
  });
}

// Add answers from elsewhere to the reader's. Where it can't be known which of two is newer, the reader decides.
function takeIn(offered, source, then = null) {
  const {taken, older, unordered} = work.compare(offered);
  const apply = changes => {
    remember(work.write(changes));
    then?.();
    const counting = offered.filter(({code, column, cell}) => column !== LATER && sameAnswer(work.cases[code][column], cell));
    const here = counting.filter(({cell}) => isGiven(cell)), edits = counting.filter(({edited}) => edited);
    const behind = changes === older ? [] : older;
    show(nextToDo(0) ?? 0);
    tell([
      `Loaded ${counted(here.length, "answer")} from ${source}${edits.length ? `, with ${counted(edits.length, "edit")}` : ""}.`,
      ...behind.length ? [`This browser has ${counted(behind.length, "newer answer")}, which it keeps.`] : [],
    ].join(" "), false, behind.length ? buttonFor("Compare", () => decide(older, "The answers here are the newer ones.", [], older)) : null);
  };
  const decide = (changes, why, ifKept, ifTaken) => ask("Which answers count?", `“There” is ${source}. ${why}`, [
    ["h", "Keep those here", () => apply(ifKept)],
    ["t", "Take those there", () => apply(ifTaken)],
    ["Escape", "Cancel"],
  ], differences(changes));
  const go = () => unordered.length ? decide(unordered, "Nothing shows which came later.", taken, [...taken, ...unordered]) : apply(taken);
  // The page asked about each number that it recorded itself.
  const strange = [...taken, ...unordered].filter(({column, cell}) => !cell.time && column !== LATER && isUnusual(sheet.labels[COLUMNS.indexOf(column)], cell.label));
  if (!strange.length) return go();
  ask("Are these numbers right?", `“There” is ${source}. They lie far from the data's labels.`, [["n", "No, load nothing"], ["y", "Yes, they are right", go]], differences(strange));
}

async function loadSheet(file) {
  let found;
  tell(`Nothing was loaded from ${file.name}.`);
  try {
    found = readSheet(await file.text());
  } catch (error) {
    return tell(`Nothing was loaded from ${file.name}. ${error.message}.`, true);
  }
  const {name = readers.name, formerly, offered} = found;
  const load = (...names) => takeIn(offered, file.name, () => {
    readers.alsoKnownAs(...formerly, ...names);
    const matching = offered.filter(({code, column, cell}) => sameAnswer(work.cases[code][column], cell));
    if (matching.length === sheet.codes.length * (COLUMNS.length + 1)) work.write(work.asSaved);  // this file has it all
  });
  if (folded(name) === folded(readers.name)) return load();
  ask("Whose sheet is this?", `${file.name} has the answers of “${name}”, and you are grading as “${readers.name}”.`, [
    ["m", `Mine: add them to those of ${readers.name}`, () => load(name)],
    ["g", `Go on as ${name}, apart from ${readers.name}`, () => { readers.choose(name); startAfresh(); load(); }],
    ["Escape", "Cancel"],
  ]);
}
