// The words for findings.json. Python draws every conclusion, so none can outlive its numbers.

#import "data.typ": *
#import "format.typ": *

#let models-of(profile) = listed(distinct(overview(profile).pieces, "model"))
#let sets-of(profile) = listed(distinct(overview(profile).pieces, "label"))
#let waiting(profile) = overview(profile).pieces_planned - overview(profile).pieces.len()
#let held-in(claim) = among(claim.holds, claim.tested)
#let pooled(claim) = bracketed(claim.pooled, digits: claim.digits)

#let main-finding(profile) = {
  let found = findings(profile)
  let (claims, outcome) = (found.claims, found.predictions.gap_is_a_shift.outcome)
  if "q_more_accurate" in claims and "q_more_accurate_recentred" in claims [
    With #models-of(profile), Q-Anchored answers are #pooled(claims.q_more_accurate) points more accurate.
    Once the knockout's mean shift is taken from the probe's logits, the gap is
    #pooled(claims.q_more_accurate_recentred).
  ]
  (
    confirmed: [*As we predicted, most of that gap comes from the shift, and needs no second pathway.* ],
    refuted: [*Against our prediction, over half of that gap's size remains without the shift.* ],
    undecided: [*We predicted that the shift makes over half of that gap, and the data do not decide it.* ],
    "not tested": [*The pooled gap in accuracy is not established, so our main prediction is not tested.* ],
  ).at(outcome)
  if waiting(profile) > 0 [This is provisional, as the run is not finished. ]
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

#let outcomes(predictions) = {
  let kinds = ("confirmed", "refuted", "undecided", "not tested")
  let counts = kinds.map(kind => (kind, where(predictions.values(), outcome: kind).len()))
  let said = counts.filter(((_, n)) => n > 0).map(((kind, n)) => [#n #if n > 1 [are] else [is] #kind])
  [Of our #predictions.len() predictions, #listed(said).]
}

#let one-source-gives = if has-known { findings("known").worlds.published_that_one_source_gives } else { () }

#let second-source(found) = if known-is-sound and "auc_no_question_retrained" in found.measures {
  let (retrained, text) = ("auc_no_question_retrained", "auc_answer_text").map(name => {
    fixed(found.measures.at(name).value, digits: 2)
  })
  [
    Retrained with no question, the probe reaches #retrained, against #text for the answer's text:
    #if found.claims.second_source.mostly_holds [the answer alone does carry a signal.] else [
      a signal in the answer alone is not established.]
  ]
}

#let headline(profile) = {
  let found = findings(profile)
  main-finding(profile)
  tally(found.published)
  if one-source-gives != () and profile == reported.first() [
    But a transformer with only one source of truth gives #one-source-gives.len() of those claims too.
  ]
  [#aucs(found.measures) #second-source(found) #outcomes(found.predictions) ]
}

#let gaps(found) = {
  let subjects = (
    q_more_accurate: [accuracy],
    q_more_popular: [popularity],
    q_abstains_less: [abstention],
    patching_flips_q_more: [flips under patching],
    removal_moves_q_more: [the effect of removal],
  )
  if found.gaps.keys().any(name => name.ends-with("_verdict")) [
    Q-Anchored may only mean “first called right”, so we also compare samples with the same first verdict.
  ]
  for (name, subject) in subjects {
    let fate = found.gaps.at(name + "_within_verdict", default: none)
    if fate == none { continue }
    let within = found.claims.at(name + "_within_verdict")
    [ The gap in #subject ]
    (
      closes: [falls to #pooled(within).],
      less_sure: [keeps over half of its size, at #pooled(within), but holds in #held-in(within).],
      remains: [is #pooled(within), and holds in #held-in(within).],
    ).at(fate)
  }
}

#let detectors(found) = {
  let theirs = where(published, table: "detection", method: "mixture").map(row => {
    float(row.value) - float(first(where(of(published, row), method: "probe")).value)
  })
  if "mixture_beats_probe" in found.claims [
    The published gains of Mixture-of-Probes are #span(theirs, digits: 3) of AUC. Its penalty is unknown,
    so we judge it with ours and with $C = 1$.
  ]
  if "logits_min_gain" in found.measures [
    The least log-probability of the answer's tokens, which needs no training, differs from the probe by
    #bracketed(found.measures.logits_min_gain, digits: 3).
  ]
}

#let abstention(controls) = {
  let shares = where(controls, metric: "abstention", group: "all", within: "all")
  if shares != () [
    A model says “I don't know” to #span(shares.map(row => float(row.value)), digits: 1)% of a benchmark's
    questions; where that is rare, the groups can hardly differ in it.
  ]
}

#let robustness(variants) = if variants != none and variants.of_claims_that_hold.repeats > 0 {
  let kept = variants.of_claims_that_hold
  let quoted(names) = listed(names.map(name => [“#name.replace("_", " ")”]))
  [
    We repeat the claims that need no further prompts under the variants #quoted(variants.names). One that
    held in a pair still does in #among(kept.holds, kept.repeats, noun: "repeat"), and
    #if variants.reversed_under == (:) [is reversed in none] else [is reversed under #quoted(variants.reversed_under.keys())].
  ]
}

#let without-question(found) = {
  let (claims, measures) = (found.claims, found.measures)
  let measure(name) = bracketed(measures.at(name), digits: 2)
  aucs(measures)
  if "auc_clean_minus_no_question" in measures [
    Removing the question costs #measure("auc_clean_minus_no_question"), and the loss is established in
    #held-in(claims.question_adds).
    #if claims.question_adds.mostly_holds [So the probe depends on the question.] else [
      We cannot establish that the probe depends on the question.
    ]
  ]
  if "auc_no_question_retrained" in measures [
    A probe that is retrained with no question reaches #measure("auc_no_question_retrained"), and beats
    chance in #held-in(claims.second_source).
    #if known-is-sound and claims.second_source.mostly_holds [So the answer alone is a source too.]
    The answer's text alone gives #measure("auc_answer_text"), and the activations tell more than that in
    #held-in(claims.second_source_beyond_text).
  ]
  if "prefers_own_answer" in measures [

    A probe might mostly read how hard the question is, and the question's text alone gives
    #measure("auc_question_text"). When two right answers are swapped, the probe prefers the model's own
    in #pooled(claims.prefers_own_answer) percent of samples, which exceeds a half in
    #held-in(claims.prefers_own_answer).
  ]
}

#let on-known(worlds) = {
  let held(sources) = listed(where(rows("known", "rates"), claim: "second_source")
    .filter(row => worlds.sources.at(row.world) == sources)
    .map(row => [#row.holds of #row.runs]))
  if one-source-gives != () [
    With a single source, #one-source-gives.len() of the published claims hold in most draws, so none of
    those is evidence of a second pathway.
  ]
  [
    The retrained probe finds a second source in #held(1) draws where there is none, and in #held(2) where
    there is one. We required at most #percent(rules.most_false) and at least #percent(rules.fewest_true),
    #if worlds.second_source_is_sound [so that test passes.] else [*so that test fails, and we claim nothing from it.*]
  ]
}

// In the table, these lean on the row above them.
#let standing-alone = (
  random_costs: "The random knockout lowers the AUC",
  exact_costs: "The exact knockout lowers the AUC more than the random one",
  what_is_left_is_text: "With no question, a retrained probe does about as well as the answer's text",
  reads_difficulty: "The probe prefers the model's own answer less often than its AUC suggests",
)

#let unconfirmed(predictions) = for (outcome, lead) in (refuted: [Refuted], undecided: [Undecided]) {
  let named = predictions.pairs().filter(((_, own)) => own.outcome == outcome).map(((name, own)) => {
    if name in rules.own_predictions [“#standing-alone.at(name, default: own.statement)”] else [
      “#statements.at(name)” (we predicted: #lower(own.statement))]
  })
  if named != () [ *#lead:* #named.join("; ").]
}

// The main result, pair by pair and under each variant.
#let what-remains(profile) = {
  let found = findings(profile)
  if "q_more_accurate_recentred" not in found.claims { return }
  [
    The gap in accuracy holds in #held-in(found.claims.q_more_accurate), and once re-centred in
    #held-in(found.claims.q_more_accurate_recentred).
  ]
  if found.variants == none { return }
  let estimates = rows(profile, "robustness").filter(is-pooled)
  let changes = for name in found.variants.names {
    let gaps = ("q_more_accurate", "q_more_accurate_recentred").map(claim => {
      first(where(estimates, variant: name, claim: claim))
    })
    if none not in gaps {
      let (before, after) = gaps.map(bracketed.with(digits: 0))
      ([from #before to #after under “#name.replace("_", " ")”],)
    }
  }
  if changes != none [Re-centring takes it #listed(changes). We made no prediction for a variant.]
}
