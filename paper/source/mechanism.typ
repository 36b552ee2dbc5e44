// The main argument: the one-mechanism model, what it predicts, how it could fail, and what it misses.

#import "data.typ": *
#import "format.typ": *
#import "references.typ": *
#import "findings.typ" as says
#import "results.typ": section
#import "tables.typ"

#let summary(profile) = findings(profile).one_mechanism
#let excess(profile) = findings(profile).measures.excess_gap
#let is-tested(profile) = summary(profile).excess_is != "not tested"
#let points(value) = fixed(value, digits: 0)
#let error-of(profile, curve) = summary(profile).curves.at(curve, default: (mean_absolute_error: none)).mean_absolute_error
#let planted(profile, pathways, metric) = {
  let worlds = where(summary(profile).planted_worlds.values(), pathways: pathways)
  worlds.map(world => world.at(metric)).filter(value => value != none)
}

// A chart is drawn once for each family of models.
#let charts-named(profile, name) = charts.at(profile).filter(drawn => {
  distinct(overview(profile).pieces, "family").any(family => drawn == family + "_" + name)
})
#let see-all(profile, name) = listed(charts-named(profile, name).map(drawn => see(profile, drawn)))
#let show-all(profile, name, caption, width: 100%) = for drawn in charts-named(profile, name) {
  floating(chart(profile, drawn, width: width), caption, tag(profile, drawn))
}

#let judgement(profile) = (
  small: [*So charts of the published kind are weak evidence of two pathways.*],
  large: [*So one mechanism does not account for our charts.*],
  undecided: [*The data do not decide whether one mechanism accounts for our charts.*],
  "not tested": [*No pair has both a probe above chance and two groups to compare, so one mechanism is not tested.*],
).at(summary(profile).excess_is)

// How much of the accuracy gap is predicted: a share where that makes sense, and otherwise points.
#let predicted-part(fit) = {
  let (observed, predicted) = (fit.observed_accuracy_gap, fit.predicted_accuracy_gap)
  if 0 < predicted and predicted < observed [#percent(predicted / observed) of it] else [#points(predicted) points]
}

#let provisional(profile) = if says.waiting(profile) > 0 [This is provisional, as the run is not finished. ]

// The abstract and the conclusion then take their judgement from the new data.
#let is-tested-again(profile) = profile == "study" and has-scale

#let headline(profile) = {
  let fit = summary(profile).fit
  if is-tested(profile) [
    With #says.models-of(profile), we measure a gap in accuracy of #points(fit.observed_accuracy_gap) points.
    A model with one mechanism, which has three numbers a layer and uses no labels, predicts
    #predicted-part(fit). It also predicts how far those answers' probabilities fall
    in each layer, with a mean error of #fixed(error-of(profile, "delta_p_Q")) points. The gap that it leaves is
    #fixed(excess(profile).value) points (95% interval #fixed(excess(profile).low) to #fixed(excess(profile).high)), where simulations with two pathways leave #span(planted(profile, 2, "excess_gap")).
  ]
  if is-tested-again(profile) { return }
  [#judgement(profile) ]
  if profile == "study" and is-tested(profile) [
    We chose that model after seeing the data, and it does not explain all of the published evidence.
  ]
  provisional(profile)
}

#let conclusion(profile, later-test) = {
  let (fit, claims) = (summary(profile).fit, findings(profile).claims)
  if is-tested(profile) [
    With #says.models-of(profile), the accuracy gap is #points(fit.observed_accuracy_gap) points, and one
    mechanism predicts #predicted-part(fit).
  ]
  if is-tested-again(profile) { later-test } else [#judgement(profile) #provisional(profile)]
  let judged-by = if is-tested-again(profile) { "scale" } else { profile }
  if summary(judged-by).excess_is == "small" [A small excess does not prove that there is only one pathway. ]
  if known-is-sound and "second_source" in claims and claims.second_source.mostly_holds [
    The answer alone does carry a signal, which a probe that is retrained with no question shows more
    directly than the groups do.
  ]
}

#let definition = if reported != () [
  == A model with one mechanism <mechanism>

  Let $z$ be the probe's logit on the clean text, and $z'$ its logit under the exact knockout. In each
  layer of each pair we fit, by least squares,
  $ z' = a + b z + epsilon, quad epsilon ~ cal(N)(0, s^2). $
  The model has three numbers, $a$, $b$ and $s$. It treats every sample alike, and never sees whether an
  answer is right. To predict a chart, we give each sample #rules.quantiles evenly spaced quantiles of its $z'$, and
  form the groups, ΔP and Answer Accuracy as usual. The logits at the samples' best layers are fitted as
  one more layer. The _excess gap_ is the observed accuracy gap minus the predicted one. Its interval comes
  from #rules.resamples resamples of each pair, with the probe held fixed. We call it small if that interval lies within
  #rules.small_excess points of 0. *We chose this model, and that bound, after seeing the records of SmolLM2.* It was not
  among our registered predictions for them (@predictions)#if has-scale [, so @scale tests it on new data].

  The fit is in #see-all(lead, "knockout_logits").
  #if is-tested(lead) [
    On average $a$ is #fixed(summary(lead).fit.intercept, digits: 2) and $b$ is
    #fixed(summary(lead).fit.slope, digits: 2), where a knockout with no effect would give 0 and 1. Of the
    samples that flip, #points(summary(lead).fit.q_first_called_right)% were first called right.
  ]
  #show-all(lead, "knockout_logits", [
    Each sample's logit after the exact knockout against its logit before, at its best layer. The dotted
    lines are the threshold, so a sample flips if it lies in the upper left or the lower right.
  ])
]

#let published-form(profile) = {
  [
    We first show our measurements in the form of the published charts: ΔP under the exact knockout
    (#see-all(profile, "delta_p")) and the random one (#see-all(profile, "delta_p_random")), and Answer Accuracy
    (#see-all(profile, "answer_accuracy")).
    #if profile != "paper" [Our models only stand in for Mistral and Llama.]
    #if published-charts.any(name => name != "ouro_harmfulness") [@beside sets them over the published curves.]
  ]
  show-all(profile, "delta_p", width: 94%, [
    ΔP under the exact knockout. Bands are 95% intervals over the samples, and a line has a gap where its group is small.
  ])
  show-all(profile, "delta_p_random", width: 94%, [
    ΔP under the random knockout, for the groups of the exact one. Its axis differs from that of the exact knockout.
  ])
  show-all(profile, "answer_accuracy", width: 94%, [
    Answer Accuracy. Half of each pair's samples are right (dotted), which the models' own answers are
    not: #see(profile, "pairs") has their accuracy.
  ])
}

#let above-zero(profile) = among(summary(profile).pairs_above_zero, summary(profile).pairs_pooled)

#let with-c-1(profile) = {
  let found = findings(profile).measures.at("excess_gap_c_1", default: (value: none))
  let sizes = ("fit", "fit_c_1").map(fit => summary(profile).at(fit).at("observed_delta_p_Q", default: none))
  if found.value != none and none not in sizes [
    With $C = 1$, the probes are more confident. The mean ΔP of Q is then #points(sizes.last()) in place of
    #points(sizes.first()), and the excess gap is #bracketed(found).
  ]
}

#let predicts(profile) = {
  let fit = summary(profile).fit
  section(profile)[What it predicts]
  if profile == lead { published-form(profile) }
  [We draw the model's prediction over each pair's curves in #see-all(profile, "one_mechanism"). ]
  if is-tested(profile) and "delta_p_Q" in summary(profile).curves [
    Over the #summary(profile).curves.delta_p_Q.layers layers that have enough Q-Anchored samples, its mean absolute
    error in ΔP is #fixed(error-of(profile, "delta_p_Q")) points for Q and #fixed(error-of(profile, "delta_p_A")) for A.
    When we fit it on half of the samples and test it on the other half, the errors are
    #fixed(fit.at("held_out_delta_p_error_Q", default: none)) and #fixed(fit.at("held_out_delta_p_error_A", default: none)).
    In Answer Accuracy it errs by #fixed(error-of(profile, "answer_accuracy_A")) points for A, and by
    #fixed(error-of(profile, "answer_accuracy_Q")) for Q, whose groups are often small.
  ]
  if is-tested(profile) [

    At the best layer, the accuracy gap is #fixed(fit.observed_accuracy_gap) points, and the model predicts
    #fixed(fit.predicted_accuracy_gap). The excess gap is #bracketed(excess(profile)).
    #with-c-1(profile)
  ]
  judgement(profile)
  show-all(profile, "one_mechanism", [
    Observed curves (points) and those that one mechanism predicts (lines), under the exact knockout.
  ])
}

#let on-known = if has-known {
  let by-set = summary("known").excess_gap_by_pair
  let sources = findings("known").worlds.sources
  let named(pair) = first(of(overview("known").pieces, pair)).label
  let missed = by-set.filter(pair => {
    sources.at(pair.dataset, default: 1) == 2 and pair.high != none and pair.high < rules.small_excess
  })
  [
    On one draw of each set of the known transformer, the excess gap is
    #listed(by-set.map(pair => [#points(pair.value) with “#named(pair)”])).
    #if missed != () [So it can miss a second source that is there, and it cannot count sources.]
  ]
}

#let can-fail(profile) = {
  section(profile)[Whether that test can fail]
  [
    A good fit means little if the model would fit anything. So we _plant_ worlds whose number of pathways we
    know (#see(profile, "planted")). Each keeps the real $z$ and the real labels, and replaces $z'$. Two worlds have no
    second pathway: one follows the model, and one shuffles the real $z'$ among the samples. The others follow
    Luo et al.’s account. A sample that needs the question falls to a logit of
    $#fixed(rules.fallen.first()) plus.minus #rules.fallen.last()$, and the rest do not move.
    #if is-tested(profile) [
      The excess gap is #span(planted(profile, 1, "excess_gap"), digits: 1) without a second pathway, and
      #span(planted(profile, 2, "excess_gap"), digits: 1) with one.
    ]
    #if profile == lead { on-known }
  ]
  floating(
    tables.planted-worlds(profile),
    [
      Planted worlds, in points, pooled over the pairs and averaged over #rules.planted_draws draws. In “80/20”, 80% of the
      right answers and 20% of the wrong ones need the question. The noisy world adds the fitted noise to every sample.
      The error is observed minus predicted. @predictions explains the last column.
    ],
    tag(profile, "planted"),
  )
}

#let other-gaps(fit) = {
  let gaps = (
    patched_flips: ([flips under patching], 0),
    answer_only_drop: ([the effect of removal], 0),
    log_popularity: ([log popularity], 2),
  )
  let parts = for (name, (subject, digits)) in gaps {
    let (observed, predicted) = ("observed_", "predicted_").map(kind => fit.at(kind + name + "_gap", default: none))
    if none not in (observed, predicted) {
      ([#fixed(predicted, digits: digits) against the observed #fixed(observed, digits: digits) for #subject],)
    }
  }
  if parts != none [
    Luo et al. also compare the groups in other ways. If we keep each sample's own value and predict only its
    group, the gaps are #listed(parts).
  ]
}

#let misses(profile) = if is-tested(profile) {
  let (found, fit) = (summary(profile), summary(profile).fit)
  section(profile)[What it misses]
  [
    The excess gap is above zero in #above-zero(profile)#if excess(profile).low > 0 [,
      and so is its pooled interval. The samples that flip are thus more accurate than their clean logits alone
      would suggest, which favours Luo et al].
  ]
  if "answer_accuracy_Q" in found.curves and found.curves.answer_accuracy_Q.early_bias != none {
    let bias = found.curves.answer_accuracy_Q.early_bias
    [In the first third of the layers, the predicted accuracy of Q is #points(calc.abs(bias)) points too #if bias > 0 [low] else [high]. ]
  }
  if "delta_p_Q" in found.curves {
    let (dataset, error) = found.curves.delta_p_Q.by_dataset.pairs().sorted(key: ((_, error)) => error).last()
    let name = first(where(overview(profile).pieces, dataset: dataset)).label
    [The model predicts the ΔP of Q worst on #name, with an error of #fixed(error) points. ]
  }
  parbreak()
  other-gaps(fit)
  if "residual_correlation" in fit [
    Last, the model calls everything around its line noise. We fit the same kind of line to the logits with the question
    removed, and the two sets of residuals correlate at #fixed(fit.residual_correlation, digits: 2).
    #if fit.residual_correlation > 0.5 [
      So samples do differ reliably in how much they need the question. That supports part of Luo et al.’s
      account, although it does not show that the samples are of two kinds.
    ]
  ]
}
