// Every number of the paper comes through here: from results/, or from the code's own constants.

#let given(name) = json(bytes(sys.inputs.at(name)))

#let charts = given("charts").pairs().filter(((name, _)) => name != "published").to-dict() // by profile
#let published-charts = given("charts").published
#let methods = given("detectors")
#let statements = given("claims")
#let version = given("version")
#let world-labels = given("worlds")
#let rules = given("rules")
#let beside = given("beside") // the profile that stands beside each published chart
// The settings on which the profiles disagree, with each one's value.
#let differing = given("differing").pairs()

#let overview(profile) = json("/results/" + profile + "/overview.json")
#let rows(profile, name) = csv("/results/" + profile + "/" + name + ".csv", row-type: dictionary)
#let published = csv("../published.csv", row-type: dictionary)
#let findings(profile) = json("/results/" + profile + "/findings.json")
#let has-known = "known" in charts and findings("known").worlds != none
#let known-is-sound = has-known and findings("known").worlds.second_source_is_sound

// The runs that the findings rest on.
#let reported = ("paper", "study").filter(name => name in charts and overview(name).pieces != ())
// The later run that tests the study's finding. Only the whole of it decides a prediction.
#let scale-is-begun = "study" in reported and "scale" in charts
#let has-scale = scale-is-begun and overview("scale").pieces.len() == overview("scale").pieces_planned
#let swept(profile) = {
  let sweep = overview(profile).sweep
  if sweep == none { () } else { sweep.models }
}

#let where(rows, ..wanted) = rows.filter(row => wanted.named().pairs().all(((k, v)) => row.at(k) == v))
#let of(rows, piece) = where(rows, model: piece.model, dataset: piece.dataset)
#let first(rows) = rows.at(0, default: none)
// The method is described as this run has it.
#let lead = first(reported + charts.keys())
#let distinct(rows, column) = rows.map(row => row.at(column)).dedup()
#let is-pooled(row) = row.model == "all" and row.dataset == "all"
