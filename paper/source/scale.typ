// The test of the finding on a larger model, by predictions that were registered before its run.

#import "data.typ": *
#import "format.typ": *
#import "findings.typ" as says
#import "mechanism.typ": above-zero, excess, is-tested, planted, points, see-all, show-all, summary, with-c-1
#import "predictions.typ": outcomes
#import "tables.typ"

#let predictions() = findings("scale").predictions
#let main-outcome() = predictions().values().first().outcome
#let is-refuted = has-scale and main-outcome() == "refuted"

#let judgement() = (
  confirmed: [*So, on new data, charts of the published kind are weak evidence of two pathways.*],
  refuted: [*So one mechanism does not account for the charts of the larger model, and our finding does not extend to it.*],
  undecided: [*So the new data do not decide whether our finding extends to the larger model.*],
  "not tested": [*So our finding is still untested on new data.*],
).at(main-outcome())

#let main-result() = [
  The main one, that the excess gap is under #rules.small_excess points, is #main-outcome()#if is-tested("scale") [: it is
    #fixed(excess("scale").value) (#fixed(excess("scale").low) to #fixed(excess("scale").high)), of a gap of
    #points(summary("scale").fit.observed_accuracy_gap)].
]

// The published probes may be more confident than ours, so this outcome qualifies the main one.
#let confident-result() = {
  let prediction = predictions().excess_is_small_c_1
  if prediction.outcome != "not tested" [
    With more confident probes, which may be nearer to the published ones, the excess is
    #bracketed(findings("scale").measures.at(prediction.measure)), and the same prediction is #prediction.outcome.
  ]
}

// For the abstract and the conclusion.
#let in-brief = if has-scale [
  We chose the one-mechanism model after seeing those data, so we registered #predictions().len() predictions, and then ran
  #says.models-of("scale"). #main-result() #judgement() #confident-result() #outcomes(predictions())
]

#let failure = if is-refuted [
  *Our main prediction, that one mechanism would explain the result in #says.models-of("scale"), failed.*
]

#let refuted-ones() = {
  let statements = where(predictions().values(), outcome: "refuted").map(own => [“#own.statement”])
  if statements != () [The data refute #listed(statements).]
}

#let section = if has-scale [
  == A test on new data <scale>

  A model that is chosen after seeing the data may fit only those data. So we committed #predictions().len() predictions to the
  repository, and only then put the benchmarks to #says.models-of("scale"), with the same method. It is larger than
  SmolLM2, has other pretraining, and is instruction-tuned. The run has
  #overview("scale").pieces.map(pair => pair.samples).sum() samples (#see("scale", "pairs")). For each prediction we planted a world of
  that size that refutes it, so each could have failed. @predictions gives the rule that judges them.

  #see("scale", "predictions") has the outcomes. #main-result()
  #if is-tested("scale") [
    Planted worlds with two pathways leave an excess of #span(planted("scale", 2, "excess_gap")) points in these
    pairs (#see("scale", "finding")).
  ] else [#see("scale", "finding") has the curves.]
  #judgement()

  #outcomes(predictions()) #refuted-ones()
  #if is-tested("scale") [
    #with-c-1("scale") With the tuned $C$, the excess is above zero in #above-zero("scale"), where for SmolLM2 it is so in
    #above-zero("study").
  ]

  #see-all("scale", "one_mechanism") has the predicted curves, and @by-model follows the finding from the smallest model to
  the largest. The last differs from the others in its training as well as its size, so a change
  along a row need not be an effect of size. #says.tally(findings("scale").published)

  #floating(tables.pairs("scale"), [The pairs of the new run, with the columns of #see("study", "pairs").], tag("scale", "pairs"))
  #floating(
    tables.scale-predictions(),
    [
      The predictions for #says.models-of("scale"), with the main one first. The error of ΔP is on held-out halves. The last row is the lesser of the
      combined score's gains in AUC over its two parts (#see("study", "detection")). The other rows are in points.
    ],
    tag("scale", "predictions"),
  )
  #floating(
    tables.by-model(("study", "scale")),
    [The finding in each model, pooled over the benchmarks. All but the AUC are in points, and all but the error are at the best layer.],
    <by-model>,
  )
  #floating(
    chart("scale", "finding"),
    [The comparison of #see(lead, "finding"), for #says.models-of("scale").],
    tag("scale", "finding"),
  )
  #show-all("scale", "one_mechanism", [
    Observed curves (points) and those that one mechanism predicts (lines), for #says.models-of("scale").
  ])
] else if scale-is-begun [
  == A test on new data

  We committed #predictions().len() predictions to the repository, and then began to put the benchmarks to
  #says.models-of("scale"). *That run is not finished:* it has #overview("scale").pieces.len() of its
  #overview("scale").pieces_planned pairs. Only all of them together decide a prediction, so we give no outcome yet.
]
