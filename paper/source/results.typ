// The sections of the results: which tables they show, and their captions.

#import "data.typ": *
#import "format.typ": *
#import "references.typ": *
#import "findings.typ" as says
#import "tables.typ"

#let section(profile, title) = heading(level: 2)[#title#if reported.len() > 1 [ (#raw(profile))]]

#let studied(profile) = {
  let (pairs, waiting) = (overview(profile).pieces, says.waiting(profile))
  [
    We ran #says.models-of(profile)#if pairs.first().family == "smollm2" [ #cite("smollm")] on
    #says.sets-of(profile), for #pairs.map(pair => pair.samples).sum() samples (#see(profile, "pairs")).
    Parentheses and brackets hold 95% intervals.
    #if waiting > 0 [
      *This run is not finished:* #waiting of its #overview(profile).pieces_planned pairs are
      still to come, and each verdict and outcome may change as they do.
    ]
  ]
  floating(
    tables.pairs(profile),
    [
      The pairs. “Right” is the model's accuracy on the graded answers, before balancing. The AUC is the
      probe's at the best layer. The gaps are Q-Anchored minus A-Anchored, in points of accuracy.
    ],
    tag(profile, "pairs"),
  )
}

#let as-published(profile) = {
  let found = findings(profile)
  section(profile)[The published claims, as published]
  [
    #see(profile, "verdicts") has each verdict. #says.tally(found.published)
    #says.abstention(rows(profile, "controls")) #says.robustness(found.variants)

    #says.gaps(found)

    #if rows(profile, "detection") != () [
      If the groups used different pathways, a probe for each should detect errors better than one for
      both (#see(profile, "detection")). #says.detectors(found)
    ]
  ]
  floating(
    tables.published-claims(profile),
    [
      The published claims: #tables.key(profile). A model has a mark for each benchmark, in the order of #see(profile, "pairs"). Q is the Q-Anchored group, which is compared with the
      other. Estimates are in points, but for popularity ($log_10$), the group and the mixture (AUC); a
      saliency's is the depth of the valley between its peaks.
      #if has-known [“One source” counts the draws in which the claim holds for the known transformer with one source.]
      The last two columns judge our prediction of the estimate, and not the claim.
    ],
    tag(profile, "verdicts"),
  )
  if rows(profile, "detection") != () {
    floating(
      tables.detection(profile),
      [
        AUC in percent for telling right answers from wrong, and the paired gain of Mixture-of-Probes over
        the probe. P(True) asks the model about its own answer #cite("kadavath"). Mean and Min are over the
        answer's log-probabilities, or its raw logits. The random gate picks an expert by a coin.
      ],
      tag(profile, "detection"),
    )
  }
}

#let what-it-reads(profile) = {
  section(profile)[What the probe can tell without the question]
  let drawn = charts.at(profile).filter(name => name.ends-with("_auc_by_condition"))
  [#listed(drawn.map(name => see(profile, name))) #if drawn.len() > 1 [have] else [has] each pair's AUCs, which we pool here. ]
  says.without-question(findings(profile))
  for name in drawn {
    floating(chart(profile, name, width: 88%), [
      How well right answers are told from wrong in each condition, and the loss against the clean probe,
      paired by sample. Lines are 95% intervals.
    ], tag(profile, name))
  }
}

#let known-results = if has-known {
  heading(level: 2)[The same measures where the sources are known]
  [
    @measures sets our measures beside those of the known transformer. #says.on-known(findings("known").worlds)
    In that model the exact knockout moves most logits to one value. Re-centring then leaves them all on one side, so
    the sign of that gap is arbitrary. A cross-fitted probe with nothing to learn tends to fall below chance.
  ]
  floating(
    tables.measures(),
    [Each measure, pooled over the benchmarks, and in one draw of each of the known transformer's worlds.],
    <measures>,
  )
}

#let predicted(profile) = {
  let predictions = findings(profile).predictions
  section(profile)[The predictions]
  [
    #see(profile, "predictions") has those on our own measures, and #see(profile, "verdicts") those on the
    published claims. #says.outcomes(predictions) #says.unconfirmed(predictions)
    #says.what-remains(profile)
  ]
  floating(
    tables.predictions(profile),
    [
      Our predictions, the main one first. A range that is a share of another estimate is given as a
      number. An AUC's rows are in AUC, and the others in points or percent.
    ],
    tag(profile, "predictions"),
  )
}
