// The words for findings.json. Python draws every conclusion, so none can outlive its numbers.

#import "data.typ": *
#import "format.typ": *
#import "references.typ": *

#let models-of(profile) = listed(distinct(overview(profile).pieces, "model"))
#let sets-of(profile) = listed(distinct(overview(profile).pieces, "label"))
#let waiting(profile) = overview(profile).pieces_planned - overview(profile).pieces.len()
#let held-in(claim) = among(claim.holds, claim.tested)
#let shown(claim) = if claim.tested > 1 [holds in #held-in(claim)] else if claim.holds == 1 [holds] else [is not established]
#let pooled(claim) = bracketed(claim.pooled, digits: claim.digits)
#let stated(names) = names.map(name => [“#statements.at(name)”]).join("; ", last: "; and ")

// The probe's AUC in each condition, as a sentence.
#let aucs(found) = {
  let conditions = (
    probe_auc: [],
    auc_random: [after a random knockout],
    auc_exact: [after the exact one],
    auc_no_question: [with no question],
  )
  let parts = conditions.pairs().filter(((name, _)) => name in found.measures)
  if parts != () [
    The probe's AUC is #listed(parts.map(((name, words)) => {
      fixed(found.measures.at(name).value, digits: 2)
      if words != [] [ #words]
    })).
  ]
}

#let reads(found) = {
  let (claims, second) = (found.claims, found.claims.at("second_source", default: none))
  if "question_adds" in claims {
    if claims.question_adds.mostly_holds [So the probe depends on the question.] else [
      We cannot establish that the probe depends on the question.
    ]
  }
  if second != none and known-is-sound {
    if second.mostly_holds [
      The answer alone is a source of truth too: a probe that is retrained without the question beats
      chance in #held-in(second).
    ] else [
      A second source is not established: a probe that is retrained without the question beats chance in
      #held-in(second).
    ]
  }
}

#let accuracy-gap(found) = {
  let (fate, claims) = (found.gaps.at("q_more_accurate_recentred", default: none), found.claims)
  if fate != none [
    The published gap in accuracy between the groups, #pooled(claims.q_more_accurate) points,
    #(closes: [falls to], less_sure: [is less sure at], remains: [remains at]).at(fate)
    #pooled(claims.q_more_accurate_recentred) once the knockout's mean shift is taken from the logits.
  ]
}

#let tally(profile) = {
  let wordings = (
    everywhere: n => [#n #if n > 1 [hold] else [holds] wherever tested],
    in_part: n => [#n #if n > 1 [hold] else [holds] in part],
    contradicted: n => [#n #if n > 1 [are] else [is] contradicted],
    open: n => [#n #if n > 1 [stay] else [stays] open],
  )
  let standings = findings(profile).published
  let counts = standings.pairs().filter(((_, names)) => names != ())
  [
    We judge #standings.values().flatten().len() published claims, with #models-of(profile)
    on #sets-of(profile)#if waiting(profile) > 0 [, in #counted(overview(profile).pieces.len(), "pair")
    (the finished part of a larger run)]. Of these,
    #listed(counts.map(((kind, names)) => wordings.at(kind)(names.len()))).
  ]
}

#let headline(profile) = {
  let found = findings(profile)
  [#tally(profile) #aucs(found) #reads(found) #accuracy-gap(found)]
}

#let studied(profile) = {
  let (pieces, controls) = (overview(profile).pieces, rows(profile, "controls"))
  let cell(piece, metric) = first(where(of(controls, piece), metric: metric))
  [
    We ran #models-of(profile)#if pieces.first().family == "smollm2" [ #cite("smollm")] on #sets-of(profile).
    #if waiting(profile) > 0 [
      *This run is not finished:* #waiting(profile) of its #overview(profile).pieces_planned pairs are
      still to come, and each verdict may change as they do.
    ]
    #if "auc_exact_retrained" not in findings(profile).measures [
      *Its records are outdated:* older code made them, with a slightly more lenient grader, and they lack the retrained
      probes, the text baselines and the swapped answer. The known transformer and @quick have those.
    ]
    #see(profile, "pairs") gives the samples and the probes.
  ]
  floating(
    ruled(
      9,
      ([Model], [Benchmark], [Asked], [Dropped], [Right], [Samples], [AUC], [Slope], [Kappa]),
      pieces.map(p => (
        p.model,
        p.label,
        str(p.asked),
        str(p.dropped),
        [#fixed(p.accuracy, digits: 0)%],
        str(p.samples),
        interval(cell(p, "probe_auc"), digits: 2),
        ..("calibration_slope", "group_kappa").map(metric => fixed(cell(p, metric).value, digits: 2)),
      )),
      left: 2,
    ),
    [
      The pairs. “Right” is the model's accuracy on the graded answers, before balancing. The probe is
      read at the best layer: a slope of 1 is calibrated, and kappa is the agreement of its groups with
      those from other draws of the folds. Brackets hold 95% intervals.
    ],
    tag(profile, "pairs"),
  )
}

#let without-question(found) = {
  let (claims, measures) = (found.claims, found.measures)
  let measure(name) = bracketed(measures.at(name), digits: 2)
  aucs(found)
  if "auc_clean_minus_no_question" in measures [
    Removing the question costs #measure("auc_clean_minus_no_question"), which
    #shown(claims.question_adds). What is left lies above chance in #held-in(claims.answer_alone_tells).
  ]
  if "auc_random_minus_exact" in measures [
    The exact knockout costs #measure("auc_random_minus_exact") more than the random one, though in a
    short question it also hides more tokens.
  ]
  if "auc_no_question_retrained" in measures [
    With no question, a retrained probe reaches #measure("auc_no_question_retrained"), and the answer's
    text alone #measure("auc_answer_text"). The question's text alone gives #measure("auc_question_text").
  ]
  reads(found)
  if "prefers_own_answer" in measures [
    When two right answers are swapped, the probe prefers the model's own in
    #pooled(claims.prefers_own_answer) percent of samples, and that exceeds a half in
    #held-in(claims.prefers_own_answer).
  ]
}

#let on-known(found) = {
  let (worlds, rates) = (found.worlds, rows("known", "rates"))
  let held(sources) = listed(where(rates, claim: "second_source")
    .filter(row => worlds.sources.at(row.world) == sources)
    .map(row => [#row.holds of #row.runs]))
  [
    The claim of a second source holds in #held(1) draws where there is none, and in #held(2) where there is one.
    We required at most #percent(rules.most_false) and at least #percent(rules.fewest_true),
    #if worlds.second_source_is_sound [so the test passes.] else [*so the test fails, and we claim nothing from it.*]
  ]
  if worlds.published_that_one_source_gives != () [
    With a single source, #worlds.published_that_one_source_gives.len() of the published claims hold in
    most draws: #stated(worlds.published_that_one_source_gives). None of those is evidence of a second pathway.
  ]
}

#let replication(found, pieces) = {
  let clause(name) = {
    let claim = found.claims.at(name)
    let failed = claim.fails_for.map(((model, dataset)) => {
      [#model on #first(where(pieces, dataset: dataset)).label]
    })
    let notes = if claim.standing == "in_part" { (held-in(claim),) } else { () }
    if failed != () { notes.push([it fails for #listed(failed)]) }
    [“#claim.statement”#if notes != () [ (#notes.join("; "))]]
  }
  let titles = (
    everywhere: [What replicates wherever we can test it],
    in_part: [What replicates in part],
    contradicted: [What does not replicate],
    open: [What is left open],
  )
  for (kind, names) in found.published.pairs().filter(((_, names)) => names != ()) [
    #parbreak()
    *#titles.at(kind).* #names.map(clause).join("; ", last: "; and ").
  ]
}

#let gaps(found) = {
  let subjects = (
    q_more_accurate: [accuracy],
    q_more_popular: [popularity],
    q_abstains_less: [abstention],
    patching_flips_q_more: [flips under patching],
    removal_moves_q_more: [the effect of removal],
  )
  accuracy-gap(found)
  if found.gaps.keys().any(name => name.ends-with("_verdict")) [ We now compare only samples with the same first verdict.]
  for (name, subject) in subjects {
    let fate = found.gaps.at(name + "_within_verdict", default: none)
    if fate == none { continue }
    let within = found.claims.at(name + "_within_verdict")
    [ The gap in #subject ]
    (
      closes: [closes, to #pooled(within).],
      less_sure: [keeps over half of its size, at #pooled(within), though it #shown(within).],
      remains: [remains in #held-in(within), and lies beyond the placebos in
        #count(within.holds_beyond_placebos) of those.],
    ).at(fate)
  }
  if found.gaps.at("q_more_accurate_within_verdict", default: none) == "closes" [
    So the Answer Accuracy chart cannot by itself show two pathways: it mostly repeats the probe's own verdict.
  ]
}

#let saliency(claims) = if "saliency_has_two_peaks" in claims [
  A smoothed density can show bumps by chance, so we test for a valley between two peaks, in samples
  that did not choose its place. We find one in #held-in(claims.saliency_has_two_peaks) for the attention
  from the answer, and in #held-in(claims.later_saliency_has_two_peaks) for that from all later positions.
]

#let detectors(found) = {
  let theirs = where(published, table: "detection", method: "mixture").map(row => {
    float(row.value) - float(first(where(of(published, row), method: "probe")).value)
  })
  if "mixture_beats_probe" in found.claims [
    Mixture-of-Probes changes the probe's AUC by #pooled(found.claims.mixture_beats_probe), where the
    published gains are #span(theirs, digits: 3).
  ]
  if "mixture_beats_probe_c_1" in found.claims {
    let claim = found.claims.mixture_beats_probe_c_1
    [
      The published penalty is unknown, and may be $C = 1$. With that in the probe and the experts, the
      gain is #pooled(claim), and #shown(claim).
    ]
  }
  if "logits_min_gain" in found.measures [
    The least log-probability of the answer's tokens, which needs no training, differs from the probe by
    #bracketed(found.measures.logits_min_gain, digits: 3).
  ]
}

#let robustness(variants) = {
  let (kept, others) = (variants.of_claims_that_hold, variants.of_the_others)
  let reversed = variants.reversed_under.keys().map(name => [“#name.replace("_", " ")”])
  if kept.repeats > 0 [
    Where a claim holds under our own choices, it still holds in #among(kept.holds, kept.repeats, noun: "repeat"),
    and #if reversed == () [fails in none] else [is reversed under #listed(reversed)].
  ]
  if others.repeats > 0 [
    Where it does not, it comes to hold in #among(others.holds, others.repeats, noun: "repeat"). The
    variants are not corrected for their number.
  ]
}
