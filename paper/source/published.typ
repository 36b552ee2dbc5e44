// The published charts and values, beside ours.

#import "data.typ": *
#import "format.typ": *
#import "references.typ": *

#let captions = (
  mistral_delta_p: [
    ΔP by depth. The wide pale lines are rough readings of the published charts, joined by straight lines, and are
    not our results. Each line is a mean over the benchmarks. A stand-in is another model, and says nothing of theirs.
  ],
  mistral_answer_accuracy: [
    Answer Accuracy by depth, beside the published chart for Mistral, whose dip may be a misreading. The wide pale
    lines are rough readings, and are not our results.
  ],
  llama_answer_accuracy: [
    Answer Accuracy by depth, beside the published chart for Llama. The wide pale lines are rough readings, and are not our results.
  ],
)
#let drawn = captions.keys().filter(name => name in published-charts)

#let values-beside-ours = {
  let found = ()
  for profile in charts.keys() {
    let own = overview(profile).pieces + swept(profile).filter(model => model.is_ouro)
    let models = own.map(each => each.model.trim("Meta-", at: start))
    let covered = published.filter(row => row.model in models and row.chart == "")
    for name in distinct(covered, "table") {
      let ours = rows(profile, name)
      for theirs in where(covered, table: name) {
        let keys = ("dataset", "layer", "steps", "method", "metric", "group")
        let keys = keys.filter(key => theirs.at(key) != "")
        let match = ours.find(row => (
          row.model.trim("Meta-", at: start) == theirs.model
            and keys.all(key => row.at(key) == theirs.at(key))
            and row.at("within", default: "all") == "all"
        ))
        let named(key) = if key in ("layer", "steps") { key + " " } + theirs.at(key)
        if match != none {
          let digits = if name in ("detection", "safety") { 3 } else { 1 }
          found.push((
            theirs.model,
            keys.map(named).join(", "),
            if theirs.value != "" { theirs.value } else [#theirs.low to #theirs.high],
            theirs.reading,
            interval(match, digits: digits),
          ))
        }
      }
    }
  }
  if found != () {
    show figure: set block(breakable: true)
    [@same-model has the published values of the models that we ran too.]
    [#figure(
      ruled(5, ([Model], [Quantity], [Published], [Reading], [Ours]), found, left: 2),
      caption: [Published values beside ours, for the same model.],
    )<same-model>]
  }
}

#let beside-published = if drawn != () [
  = The published charts, beside ours <beside>

  We draw our curves over rough readings of the published ones in
  #listed(drawn.map(name => ref(label(name)))). The description of the ΔP chart does not say which knockout it shows. We infer the random one,
  because its Q and A lines fall together, which under the exact knockout they cannot. For the exact knockout,
  other descriptions give only a size. The published $C$ is unknown, and the size of ΔP depends on it, so we
  also draw $C = 1$ where we ran it. The readings are rough, so no conclusion rests on them.
  #for name in drawn { floating(chart("published", name, width: 92%), captions.at(name), label(name)) }
  #values-beside-ours
]
