// The sections of the results: which tables and figures they show, and their captions.

#import "data.typ": *
#import "format.typ": *
#import "references.typ": *
#import "findings.typ" as says
#import "verdicts.typ": key, known-rates, verdict-grid

#let section(profile, title) = heading(level: 2)[#title#if reported.len() > 1 [ (#raw(profile))]]
#let drawn(profile, kind) = charts.at(profile).filter(name => ("_" + name).ends-with("_" + kind) and "." not in name)
#let figure-of(profile, kind, caption, width: 100%) = for (at, name) in drawn(profile, kind).enumerate() {
  floating(chart(profile, name, width: width), caption, tag(profile, if at == 0 { kind } else { name }))
}

#let what-it-reads(profile) = {
  section(profile)[What the probe can tell without the question]
  [#see(profile, "auc_by_condition") has each pair's AUC in each condition, and we pool them here. ]
  says.without-question(findings(profile))
  figure-of(profile, "auc_by_condition", [
    How well right answers are told from wrong in each condition, and the loss against the clean probe,
    paired by sample. Lines are 95% intervals.
  ])
}

#let known-results = if has-known {
  heading(level: 2)[The same measures where the sources are known]
  [
    #see("known", "auc_by_condition") shows one draw of each world, and @rates how often each claim
    holds over all draws. #says.on-known(findings("known"))
  ]
  figure-of("known", "auc_by_condition", [
    The AUCs of the known transformer, in one draw of each world. Without the question, a retrained probe should be at
    chance with one source, and above it with two.
  ])
  floating(
    known-rates(),
    [The draws in which each claim holds, for the known transformer. A star marks a published claim.],
    <rates>,
  )
}

#let results(profile) = {
  let (pieces, found, detection) = (overview(profile).pieces, findings(profile), rows(profile, "detection"))

  section(profile)[Which claims replicate]
  [
    #see(profile, "verdicts") has the verdict on each published claim and on each of our own. Here
    we take the claims as they were published, and ask later what they show.
  ]
  says.replication(found, pieces)
  floating(
    verdict-grid(profile),
    [
      The verdict on each claim: #key. A star marks a published claim, and Q stands for the Q-Anchored
      group, which is compared with the other. The last column counts the pairs in which the claim holds
      and its estimate lies beyond every placebo's.
    ],
    tag(profile, "verdicts"),
  )

  section(profile)[What the gaps between the groups show]
  [#see(profile, "controls") shows each gap, as published and within the probe's verdict. #says.gaps(found)]
  figure-of(profile, "controls", [
    Q-Anchored minus A-Anchored at the best layer, with 95% intervals. A gap that closes among samples
    with the same first verdict says no more than that verdict does. The control patch swaps tokens that
    are not the exact ones.
  ])

  if drawn(profile, "saliency") != () [

    #see(profile, "saliency") shows the saliency of the exact tokens. #says.saliency(found.claims)
    #figure-of(profile, "saliency", [
      The density of the saliency of the attention to the exact question tokens, averaged over heads and
      the layers up to the best one. Each tick is a sample. The published claim is that there are two
      peaks, one near zero.
    ], width: 94%)
  ]
  if detection != () {
    let detector(piece, ..key) = first(where(of(detection, piece), ..key))
    [

      If the groups used different pathways, a probe for each should detect errors better than one for
      both (#see(profile, "detection")). #says.detectors(found)
    ]
    floating(
      ruled(
        methods.len() + 3,
        ([Model], [Benchmark], ..methods.values().map(name => name.replace(" ", "\n")), [Mixture's\ gain]),
        pieces.map(p => (
          p.model,
          p.label,
          ..methods.keys().map(method => {
            let row = detector(p, method: method, metric: "auc")
            if row == none [–] else { fixed(row.value, scale: 100) }
          }),
          interval(detector(p, method: "mixture", metric: "gain"), scale: 100),
        )),
        left: 2,
      ),
      [
        AUC in percent for telling right answers from wrong, and the paired gain of Mixture-of-Probes over
        the probe. P(True) asks the model about its own answer #cite("kadavath"). Mean and Min are over the
        answer's log-probabilities, or its raw logits. The random gate picks an expert by a coin.
      ],
      tag(profile, "detection"),
    )
  }

  if found.variants != none and drawn(profile, "robustness") != () {
    let table = rows(profile, "robustness")
    let varied = pieces.filter(piece => of(table, piece) != ())
    let run = [#listed(distinct(varied, "model")) on #listed(distinct(varied, "label"))]
    section(profile)[Robustness]
    [
      Most of the published settings are unknown to us, so we repeat the claims that need no further
      prompts under #counted(found.variants.names.len(), "variant") of our choices, with #run
      (#see(profile, "robustness")). A _repeat_ is one claim in one pair under one variant.
      #says.robustness(found.variants)
    ]
    figure-of(profile, "robustness", [
      Each claim's estimate and 95% interval under each variant, with #run. The claim lies on the shaded
      side. The variants read the attention's output or the residual stream; read the token before the
      answer or the final one; set attention weights to zero after the softmax; fix the probe's penalty;
      keep equal answers in one fold; and change the seed.
      #if varied.len() > 1 [Points are pooled, and each grey tick is one pair.]
    ])
  }
}
