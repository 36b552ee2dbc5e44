// Only one page of rows is in the document, so any number of samples is quick.
const PAGE = 100, LONGEST_GOLD = 120;
const {fields, rows} = JSON.parse(document.getElementById("samples").textContent);
const folded = text => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const samples = rows.map(cells => {
  const sample = Object.fromEntries(fields.map((field, at) => [field, cells[at]]));
  sample.question = sample.parts.join("");
  sample.text = folded([sample.question, sample.answer, sample.gold_answers].join("\n"));
  return sample;
});
const [form, previous, next, count] = ["filters", "previous", "next", "count"].map(id => document.getElementById(id));
const headings = [...document.querySelectorAll("#questions th")];
const setLabels = new Map([...form.elements.dataset.options].map(option => [option.value, option.text]));
let matching = samples, start = 0;

function filter() {
  const wanted = Object.fromEntries(new FormData(form)), text = folded(wanted.text.trim());
  const isInRange = p => (wanted.from === "" && wanted.to === "")
    || (p !== "" && p >= Number(wanted.from) && (wanted.to === "" || p <= Number(wanted.to)));
  matching = samples.filter(sample => sample.text.includes(text) && isInRange(sample.p_correct)
    && ["model", "dataset", "group", "verdict"].every(field => ["", sample[field]].includes(wanted[field])));
  show(0);
}

function sortBy(heading) {
  const field = heading.dataset.field, sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const compare = new Intl.Collator(undefined, {numeric: true}).compare;
  headings.forEach(other => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  // Blanks go last either way.
  samples.sort(({[field]: a}, {[field]: b}) =>
    (a === "") - (b === "") || sign * (typeof a === "number" ? a - b : compare(a, b)));
  filter();
}

function fill(cell, field, sample) {
  const value = sample[field];
  if (field === "question") {
    const button = element("button", ...sample.parts.map((part, at) => at % 2 ? element("mark", part) : part));
    button.setAttribute("aria-expanded", false);
    button.addEventListener("click", () => toggle(button, sample));
    cell.append(button);
  } else if (field === "dataset") {
    cell.textContent = setLabels.get(value);
  } else if (field === "verdict") {
    cell.className = value;
    cell.textContent = value + (sample.flaw && ` (${sample.flaw.replaceAll("_", " ")})`);
  } else if (field === "gold_answers" && value.length > LONGEST_GOLD) {
    cell.textContent = `${value.slice(0, LONGEST_GOLD)}…`;
    cell.title = value;
  } else {
    cell.textContent = typeof value === "number" ? value.toFixed(3).replace("-", "−") : value;
  }
}

function toggle(button, sample) {
  const row = button.closest("tr"), wasOpen = button.getAttribute("aria-expanded") === "true";
  button.setAttribute("aria-expanded", !wasOpen);
  if (wasOpen) {
    row.nextElementSibling.remove();
  } else {
    const cell = Object.assign(element("td", ...describeAnswer(sample)), {colSpan: headings.length});
    row.after(Object.assign(element("tr", cell), {className: "opened"}));
  }
}

function listWrongAnswers() {
  const heading = headings.find(each => each.dataset.field === "p_correct");
  form.reset();
  form.elements.verdict.value = "wrong";
  heading.setAttribute("aria-sort", "ascending");  // sortBy reverses it
  sortBy(heading);
}

function show(first) {
  start = first;
  const body = document.querySelector("#questions tbody"), shown = matching.slice(start, start + PAGE);
  body.replaceChildren();
  for (const sample of shown) {
    const row = body.insertRow();
    headings.forEach(heading => fill(row.insertCell(), heading.dataset.field, sample));
  }
  count.textContent = shown.length ? `${start + 1} to ${start + shown.length} of ${matching.length}` : "None match.";
  previous.disabled = start === 0;
  next.disabled = start + PAGE >= matching.length;
}

form.addEventListener("input", filter);
form.addEventListener("submit", event => event.preventDefault());
previous.addEventListener("click", () => show(start - PAGE));
next.addEventListener("click", () => show(start + PAGE));
headings.forEach(heading => heading.addEventListener("click", () => sortBy(heading)));
document.getElementById("all-wrong").addEventListener("click", listWrongAnswers);
filter();
