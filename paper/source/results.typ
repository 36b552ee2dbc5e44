// One run's sections of the results: which tables and figures they show, and their captions.

#import "data.typ": *
#import "format.typ": *
#import "references.typ": *
#import "findings.typ" as says
#import "verdicts.typ": against-controls, key, verdict-grid

#let results(profile) = {
  let pieces = overview(profile).pieces
  let (claims, controls, detection) = ("claims", "controls", "detection").map(t => rows(profile, t))
  let section(title) = heading(level: 2)[#title#if reported.len() > 1 [ (#distinct(pieces, "family").map(
    family => first(where(pieces, family: family)).model.split("-").first()).dedup().join(", "))]]
  let drawn(kind) = charts.at(profile).filter(name => ("_" + name).ends-with("_" + kind) and "." not in name)
  let figure-of(kind, caption, width: 100%) = for (at, name) in drawn(kind).enumerate() {
    floating(chart(profile, name, width: width), caption, tag(profile, if at == 0 { kind } else { name }))
  }

  section[Which claims replicate]
  [
    #see(profile, "verdicts") has the verdict on each published claim and on each of our controls. Here
    we take the claims as they were published, and ask later what they show.
  ]
  says.replication(claims, pieces)
  floating(
    verdict-grid(profile),
    [The verdict on each claim: #key. Q stands for the Q-Anchored group, which is compared with the other.],
    tag(profile, "verdicts"),
  )

  section[What placebos and one mechanism explain]
  [
    #see(profile, "against") sets each pooled estimate beside the placebos' range, and beside how often
    the claim holds in the simulated worlds. #says.placebos(claims) In the simulations, one
    mechanism is enough for the exact knockout to beat the random one, for its effect to
    deepen, for every published gap between the groups, and for the group to be predictable. Only the
    untouched share holds with two mechanisms and not with one.

    #see(profile, "controls") shows each gap between the groups, as published and within the verdict.
    #says.accuracy(claims, controls, pieces)

    #says.interventions(claims, controls)
  ]
  floating(
    against-controls(profile),
    [
      Each claim's pooled estimate, with its 95% interval and its verdict as in #see(profile, "verdicts"),
      and the range of the placebos' estimates. The intervals treat the benchmarks as a small sample, so
      they are wide, and the verdicts also allow for the number of claims. Units are points of ΔP, of a percentage or of AUC;
      popularity is a base-10 logarithm. The last two columns give the percentage of simulated runs in
      which the claim holds, from the lowest world to the highest. They are no result about a real model.
    ],
    tag(profile, "against"),
  )
  figure-of("controls", [
    Q-Anchored minus A-Anchored at the best layer, with 95% intervals. A gap that closes among samples
    with the same first verdict says no more than that verdict does. The control patch swaps tokens that
    are not the exact ones, and “answer only” removes the question.
  ])

  section[Are there two pathways?]
  says.separation(claims, pieces)
  if drawn("moves") != () [

    #see(profile, "moves") shows the samples behind these estimates. #says.subgroup(profile, claims)
    #figure-of("moves", [
      How far the exact knockout moves the probe's logit, against the logit before it. Each point is a
      sample, read at its pair's most common best layer. One mechanism gives one sloping cloud: the more
      evidence there is, the more the knockout removes. A second pathway adds a group that stays on the
      dotted line.
    ])
  ]
  if drawn("saliency") != () [

    #see(profile, "saliency") shows the other evidence that could separate the two accounts.
    #says.saliency(claims)
    #figure-of("saliency", [
      The density of the saliency of the attention to the exact question tokens, averaged over heads and
      the layers up to the best one. Each tick is a sample. The published claim is that there are two
      peaks, one near zero.
    ], width: 94%)
  ]
  if detection != () {
    let detector(piece, ..key) = first(where(of(detection, piece), ..key))
    [

      If the groups used different pathways, a probe for each should detect errors better than one for
      both (#see(profile, "detection")). #says.detectors(detection, pieces)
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

  if drawn("robustness") != () {
    let table = rows(profile, "robustness")
    let varied = pieces.filter(piece => of(table, piece) != ())
    let run = [#listed(distinct(varied, "model")) on #listed(distinct(varied, "label"))]
    section[Robustness]
    [
      Most of the published settings are unknown to us, so we repeat the claims that need no further
      prompts under #counted(distinct(table, "variant").len() - 1, "variant") of our choices, with #run
      (#see(profile, "robustness")). A _repeat_ is one claim in one pair under one variant.
      #says.robustness(table)
    ]
    figure-of("robustness", [
      Each claim's estimate and 95% interval under each variant, with #run. The claim lies on the shaded
      side. The variants read the attention's output or the residual stream; read the token before the
      answer or the final one; set attention weights to zero after the softmax; fix the probe's penalty;
      keep equal answers in one fold; and change the seed.
      #if varied.len() > 1 [Points are pooled, and each grey tick is one pair.]
    ])
  }
}
