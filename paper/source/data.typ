// Every number of the paper comes through here: from results/, or from the code's own constants.

#let given(name) = json(bytes(sys.inputs.at(name)))

// The paper shows these profiles, and no other that has been run.
#let profiles = ("paper", "study", "quick")
#let named(by-profile) = by-profile.pairs().filter(((name, _)) => name in profiles).to-dict()

#let charts = named(given("charts"))
#let published-charts = given("charts").published
#let methods = given("detectors")
#let statements = given("claims")
#let rules = given("rules")
#let example = given("example")
#let yes-or-no = given("yes_or_no")
// The settings on which those profiles disagree, with each one's value.
#let differing = (given("differing").pairs()
  .map(((key, values)) => (key, named(values)))
  .filter(((_, values)) => values.values().dedup().len() > 1))

#let overview(profile) = json("/results/" + profile + "/overview.json")
#let rows(profile, name) = csv("/results/" + profile + "/" + name + ".csv", row-type: dictionary)
#let published = csv("../published.csv", row-type: dictionary)
#let simulations = csv("../simulations.csv", row-type: dictionary)

// The runs that the findings rest on. `quick` only shows that the pipeline works.
#let reported = ("paper", "study").filter(name => name in charts and overview(name).pieces != ())
#let swept(profile) = {
  let sweep = overview(profile).sweep
  if sweep == none { () } else { sweep.models }
}

#let where(rows, ..wanted) = rows.filter(row => wanted.named().pairs().all(((k, v)) => row.at(k) == v))
#let of(rows, piece) = where(rows, model: piece.model, dataset: piece.dataset)
#let first(rows) = rows.at(0, default: none)
#let distinct(rows, column) = rows.map(row => row.at(column)).dedup()
#let numbers(rows, column) = rows.map(row => row.at(column, default: "")).filter(cell => cell != "").map(float)
#let is-pooled(row) = row.model == "all" and row.dataset == "all"

#let run(claims, name) = where(claims, claim: name).filter(row => row.verdict != "not run")
#let judged(claims, name) = run(claims, name).filter(row => not is-pooled(row))
#let pooled(claims, name) = first(run(claims, name).filter(is-pooled))
#let held(rows) = rows.filter(row => row.verdict.starts-with("holds")).len()
// The percentages of runs in which a claim holds, over the worlds with that many mechanisms.
#let simulated(name, mechanisms) = {
  numbers(where(simulations, claim: name, mechanisms: str(mechanisms)), "holds_percent")
}
