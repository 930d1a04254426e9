// Every case with its answer, to go to any of them.

function stateOf(cells) {
  if (!isDone(cells)) return isGiven(cells[LATER]) ? "later" : "blank";
  return COLUMNS.every(column => cells[column].reason) ? "ungradable" : "graded";
}

// A case's label; or of several findings, those above their lowest label.
function summaryOf(cells) {
  if (COLUMNS.length === 1) return cells[COLUMNS[0]].label;
  return sheet.labels.filter(({column, choices}) => cells[column].label !== choices[0]).map(({column}) => column).join(", ") || "all lowest";
}

// Such as "12 graded, 1 for later".
function tally() {
  const states = Object.values(work.cases).map(stateOf);
  const words = {graded: "graded", ungradable: "can't be graded", later: "for later", blank: "to do"};
  const numbers = Object.keys(words).map(state => [states.filter(own => own === state).length, state]);
  return numbers.filter(([number, state]) => number || state === "graded").map(([number, state]) => `${number} ${words[state]}`).join(", ");
}

function showOverview(current, goTo) {
  const tiles = sheet.codes.map((code, place) => {
    const cells = work.cases[code], tile = document.createElement("button"), state = stateOf(cells);
    tile.className = state;
    tile.title = {ungradable: "can't grade", later: "later", blank: "to do"}[state] ?? summaryOf(cells);
    tile.textContent = `${place + 1}\n${tile.title}`;
    tile.tabIndex = place === current ? 0 : -1;
    if (place === current) tile.ariaCurrent = true;
    tile.onclick = () => { $("cases").close(); goTo(place); };
    return tile;
  });
  $("tally").textContent = `${tally()}.`;
  $("grid").replaceChildren(...tiles);
  $("grid").onkeydown = event => {
    const across = getComputedStyle($("grid")).gridTemplateColumns.split(" ").length, from = tiles.indexOf(event.target);
    const to = {ArrowLeft: from - 1, ArrowRight: from + 1, ArrowUp: from - across, ArrowDown: from + across, Home: 0, End: tiles.length - 1}[event.key];
    if (!tiles[to]) return;
    event.preventDefault();
    [event.target.tabIndex, tiles[to].tabIndex] = [-1, 0];
    tiles[to].focus();
  };
  $("cases").showModal();
  tiles[current].focus();
}
