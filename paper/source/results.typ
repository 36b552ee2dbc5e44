// The results beside the one-mechanism model: what was run, the answer alone, and the published claims.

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
    #if waiting > 0 [
      *This run is not finished:* #waiting of its #overview(profile).pieces_planned pairs are
      still to come, and each verdict and outcome may change as they do.
    ]
  ]
  floating(
    tables.pairs(profile),
    [
      The pairs. “Right” is the model's accuracy on the graded answers, before balancing. The AUC is the
      probe's at the best layer. The gaps are in points of accuracy, and @mechanism defines the excess.
    ],
    tag(profile, "pairs"),
  )
}

#let answer-alone(profile) = {
  section(profile)[What the probe can tell without the question]
  [
    The groups depend on a threshold, and the AUC does not, so it is a more direct test of where the signal
    comes from#if has-known [ (@measures)].
    #says.without-question(findings(profile))
  ]
  if has-known and profile == lead {
    floating(
      tables.measures(),
      [
        Each measure, pooled over the benchmarks, and in one draw of each set of the known transformer.
        A cross-fitted probe with nothing to learn tends to fall below chance.
      ],
      <measures>,
    )
  }
}

#let published-claims(profile) = {
  let (found, has-detection) = (findings(profile), rows(profile, "detection") != ())
  section(profile)[The other published claims]
  [
    #see(profile, "verdicts") judges each claim by our measurements. #says.tally(found.published) #says.one-source

    #says.gaps(found) #says.abstention(rows(profile, "controls")) #says.robustness(found.variants)

    #if has-detection [
      If the groups used different pathways, a probe for each should detect errors better than one for
      both (#see(profile, "detection")). #says.detectors(found)
    ]
  ]
  floating(
    tables.published-claims(profile),
    [
      The published claims: #tables.key(profile). A model has a mark for each benchmark, in the order of
      #see(profile, "pairs"). Q is compared with A. Estimates are in points, except for popularity
      ($log_10$), the group and the mixture (AUC). For saliency they are the depth of the valley between its peaks.
      #if has-known [“One source” counts the draws in which the claim holds for the known transformer with one source.]
    ],
    tag(profile, "verdicts"),
  )
  if has-detection {
    floating(
      tables.detection(profile),
      [
        AUC in percent for telling right answers from wrong, and the paired gain of Mixture-of-Probes over
        the probe. P(True) asks the model about its own answer #cite("kadavath"). Mean and Min are over the
        answer's log-probabilities, or its raw logits. The random gate picks an expert by a coin. Combined
        is ours: a cross-fitted logistic regression on the probe's logit and Min.
      ],
      tag(profile, "detection"),
    )
  }
}
