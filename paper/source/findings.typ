// The words for findings.json. Python draws every conclusion, so none can outlive its numbers.

#import "data.typ": *
#import "format.typ": *

#let models-of(profile) = listed(distinct(overview(profile).pieces, "model"))
#let sets-of(profile) = listed(distinct(overview(profile).pieces, "label"))
#let waiting(profile) = overview(profile).pieces_planned - overview(profile).pieces.len()
#let held-in(claim) = among(claim.holds, claim.tested)
#let pooled(claim) = bracketed(claim.pooled, digits: claim.digits)

#let tally(standings) = {
  let wordings = (
    everywhere: n => [#n #if n > 1 [hold] else [holds] wherever tested],
    in_part: n => [#n #if n > 1 [hold] else [holds] in part],
    contradicted: n => [#n #if n > 1 [are] else [is] contradicted],
    open: n => [#n #if n > 1 [stay] else [stays] open],
  )
  let counts = standings.pairs().filter(((_, names)) => names != ())
  if counts != () [
    Of #standings.values().flatten().len() published claims,
    #listed(counts.map(((kind, names)) => wordings.at(kind)(names.len()))).
  ]
}

#let one-source-gives = if has-known { findings("known").worlds.published_that_one_source_gives } else { () }

#let one-source-in-brief = if one-source-gives != () [
  But a transformer that we trained with only one source of truth gives #one-source-gives.len() of those claims too.
]

#let one-source = if one-source-gives != () [
  That is less than it seems. On the known transformer with one source, #one-source-gives.len() of the same
  claims hold in most draws, so those cannot tell one source from two.
]

#let gaps(found) = {
  let subjects = (
    q_more_accurate: [accuracy],
    q_more_popular: [popularity],
    q_abstains_less: [abstention],
    patching_flips_q_more: [flips under patching],
    removal_moves_q_more: [the effect of removal],
  )
  let named(fate) = subjects.pairs()
    .filter(((name, _)) => found.gaps.at(name + "_within_verdict", default: none) == fate)
    .map(((name, subject)) => [#subject, at #pooled(found.claims.at(name + "_within_verdict"))])
  let (closed, less-sure, kept) = ("closes", "less_sure", "remains").map(named)
  if closed + less-sure + kept != () [
    Since Q-Anchored may only mean “first called right”, we also compare the groups among samples that had
    the same first verdict.
  ]
  if closed != () [Less than half of the gap is then left in #closed.join(", and in "). ]
  if less-sure != () [Over half is left, though with less certainty, in #less-sure.join(", and in "). ]
  if kept != () [A gap still holds in most pairs in #kept.join(", and in "). ]
}

#let abstention(controls) = {
  let shares = where(controls, metric: "abstention", group: "all", within: "all")
  if shares != () [
    The models say “I don't know” to #span(shares.map(row => float(row.value)), digits: 1)% of a benchmark's
    questions, and where that is rare, the groups can hardly differ in it.
  ]
}

#let variant-words = (fixed_penalty: [$C = 1$], another_seed: [another seed])
#let variants-named(names) = listed(names.map(name => variant-words.at(name, default: [“#name.replace("_", " ")”])))

#let robustness(variants) = if variants != none and variants.of_claims_that_hold.repeats > 0 {
  let kept = variants.of_claims_that_hold
  [
    To see whether the verdicts depend on our settings, we repeated the claims that need no further prompts
    with #variants-named(variants.names). Of the #kept.repeats repeats of claims that had held, #kept.holds held again, and
    #if variants.reversed_under == (:) [none was reversed] else [some were reversed with #variants-named(variants.reversed_under.keys())].
  ]
}

#let detectors(found) = {
  let theirs = where(published, table: "detection", method: "mixture").map(row => {
    float(row.value) - float(first(where(of(published, row), method: "probe")).value)
  })
  let (claims, baselines) = (found.claims, found.baselines)
  if "mixture_beats_probe" in claims [
    Mixture-of-Probes gains #span(theirs, digits: 3) of AUC in the published table. Here it gains
    #pooled(claims.mixture_beats_probe)#if "mixture_beats_probe_c_1" in claims [, and
      #pooled(claims.mixture_beats_probe_c_1) with $C = 1$, which may be nearer to the published penalty].
  ]
  if baselines.logits_min_tested > 0 [
    The least log-probability of the answer's tokens needs no training at all. It has a higher AUC than the
    probe in #among(baselines.logits_min_ahead, baselines.logits_min_tested)#if "logits_min_gain" in found.measures [,
      and the pooled difference is #bracketed(found.measures.logits_min_gain, digits: 3)].
    #if "combined_gain" in found.measures [
      Combining the two by logistic regression, which we chose after seeing the study's records, changes the probe's AUC by
      #bracketed(found.measures.combined_gain, digits: 3).
    ]
  ]
}

// The probe's AUC in each condition, as a sentence.
#let aucs(measures) = {
  let conditions = (
    probe_auc: [on the clean text],
    auc_random: [after a random knockout],
    auc_exact: [after the exact one],
    auc_no_question: [with no question],
  )
  let parts = conditions.pairs().filter(((name, _)) => name in measures)
  if parts != () [
    The probe's AUC is #listed(parts.map(((name, words)) => [#fixed(measures.at(name).value, digits: 2) #words])).
  ]
}

#let on-known(worlds) = {
  let held(sources) = listed(where(rows("known", "rates"), claim: "second_source")
    .filter(row => worlds.sources.at(row.world) == sources)
    .map(row => [#row.holds of #row.runs]))
  [
    On the known transformer, this test finds a second source in #held(1) draws where there is none, and in
    #held(2) where there is one. We chose it on other draws, and required at most #percent(rules.most_false) and at
    least #percent(rules.fewest_true),
    #if worlds.second_source_is_sound [so that test passes.] else [*so that test fails, and we claim nothing from it.*]
  ]
}

#let without-question(found) = {
  let (claims, measures) = (found.claims, found.measures)
  let measure(name) = bracketed(measures.at(name), digits: 2)
  aucs(measures)
  if "auc_clean_minus_no_question" in measures [
    It is significantly lower without the question in #held-in(claims.question_adds).
    #if claims.question_adds.mostly_holds [So the probe depends on the question.] else [
      We cannot establish that the probe depends on the question.
    ]
  ]
  if "prefers_own_answer" in measures [
    It might read only how hard the question is, so we also swap two right answers of one type between their
    questions. The probe prefers the model's own answer in #pooled(claims.prefers_own_answer) percent of samples,
    where one that read only the question or only the answer would do so in half.
  ]
  if "auc_no_question_retrained" in measures [

    To see what is left without the question, we retrain the probe there. It reaches
    #measure("auc_no_question_retrained"), and beats chance in #held-in(claims.second_source).
    #if has-known { on-known(findings("known").worlds) }
    #if known-is-sound and claims.second_source.mostly_holds [So the answer alone is a source too, as Luo et al. say.]
    Part of such a signal can come from the answer's surface: a model may simply be right more often about
    countries than about people. A probe at layer 0 already has a mean AUC of
    #fixed(found.baselines.mean_auc_at_layer_0, digits: 2), and a classifier of the answer's characters has
    #measure("auc_answer_text"). The retrained probe beats that classifier in
    #held-in(claims.second_source_beyond_text).
  ]
}
