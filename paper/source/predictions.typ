// The appendix on the registered predictions, and on why the main one shows less than we meant it to.

#import "data.typ": *
#import "format.typ": *
#import "findings.typ" as says
#import "tables.typ"

#let outcomes(predictions) = {
  let kinds = ("confirmed", "refuted", "undecided", "not tested")
  let counts = kinds.map(kind => (kind, where(predictions.values(), outcome: kind).len()))
  let said = counts.filter(((_, n)) => n > 0).map(((kind, n)) => [#n #if n > 1 [are] else [is] #kind])
  [Of our #predictions.len() predictions, #listed(said).]
}

#let riskiest = (
  what_is_left_is_text: [that the retrained probe does about as well as the answer's text],
  reads_difficulty: [that the probe prefers its own answer less often than its AUC suggests],
  mixture_beats_probe_c_1: [that Mixture-of-Probes beats the probe with $C = 1$],
)

#let risks(predictions) = {
  let results = riskiest.keys().map(name => predictions.at(name).outcome)
  [
    The riskiest were #riskiest.values().join(", ", last: ", and ").
    #if results.dedup().len() == 1 [All three are #results.first().] else [In that order, they are #listed(results).]
  ]
}

#let under-variants(profile) = {
  let variants = findings(profile).variants
  if variants == none { return }
  let estimates = rows(profile, "robustness").filter(is-pooled)
  let changes = for name in variants.names {
    let gaps = ("q_more_accurate", "q_more_accurate_recentred").map(claim => {
      first(where(estimates, variant: name, claim: claim))
    })
    if none not in gaps {
      let (before, after) = gaps.map(bracketed.with(digits: 0))
      ([from #before to #after with #says.variants-named((name,))],)
    }
  }
  if changes != none [It goes #listed(changes), for which we made no prediction.]
}

#let recentring(profile) = {
  let found = findings(profile)
  let claims = found.claims
  if "q_more_accurate" in claims and "q_more_accurate_recentred" in claims [
    With #says.models-of(profile), the gap goes from #says.pooled(claims.q_more_accurate) points to
    #says.pooled(claims.q_more_accurate_recentred).
  ]
  (
    confirmed: [So that prediction is confirmed as registered. ],
    refuted: [So that prediction is refuted. ],
    undecided: [The data do not decide that prediction. ],
    "not tested": [The pooled gap is not established, so that prediction is not tested. ],
  ).at(found.predictions.gap_is_a_shift.outcome)
  under-variants(profile)
  let halved = found.one_mechanism.planted_worlds.pairs().filter(((name, world)) => {
    let gaps = (world.accuracy_gap, world.recentred_gap)
    name in world-labels and none not in gaps and calc.abs(gaps.last()) < gaps.first() / 2
  })
  if halved.any(((_, world)) => world.pathways == 2) [

    *But re-centring cannot tell one pathway from two*, and we draw no conclusion from it. In
    #see(profile, "planted") it removes over half of the gap in these worlds:
    #halved.map(((name, _)) => [“#world-labels.at(name)”]).join("; "). Whatever its cause, a knockout that lowers
    the logits on average mostly flips samples that were first called right. Taking the mean shift away
    flips some that were first called wrong instead, which lowers the gap in nearly any world.
  ]
}

#let registered = if reported != () [
  = The registered predictions <predictions>

  #if has-scale [These are the predictions for SmolLM2. The later ones are in @scale, and the same rule judges them.]
  We first ran the instruct versions of SmolLM2 360M and 1.7B, and chose our measures after seeing those
  results. They suggested #findings(lead).predictions.len() predictions, which we committed to the repository before we ran the base
  models. Each is a range for one pooled estimate. It is _confirmed_ if the 95% interval lies inside that
  range, _refuted_ if it lies outside, and otherwise _undecided_. Nothing corrects for their number. A count of
  those confirmed says little, because many could hardly fail: they say only that an effect keeps its
  sign, and the base models of SmolLM2 share their pretraining and their questions with the instruct ones.

  #for profile in reported [
    #see(profile, "predictions") has each outcome for #says.models-of(profile).
    #outcomes(findings(profile).predictions) #risks(findings(profile).predictions)
    #floating(
      tables.predictions(profile),
      [
        The registered predictions, with the main one first. Those in quotes are about a published claim. A range
        that is a share of another estimate is given as a number. The units are those of #see(profile, "verdicts").
      ],
      tag(profile, "predictions"),
      placement: bottom,
    )

  ]
  The main prediction concerned _re-centring_, which takes the knockout's mean shift from the logits and
  forms the groups again. We predicted that it removes over half of the accuracy gap, and meant that as a
  test of one pathway against two.
  #for profile in reported [#recentring(profile) #parbreak()]
]
