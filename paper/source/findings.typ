// What a run's results say. A sentence that interprets them appears only while the tables bear it
// out, so an edit to the parameters cannot leave a false conclusion behind.

#import "data.typ": *
#import "format.typ": *
#import "references.typ": *

// The claims as they were published, each as a clause. The others are our controls.
#let clauses = (
  exact_beats_random: [the exact knockout moves the probe more than a random one],
  delta_p_deepens: [the knockout's effect deepens in later layers],
  q_more_accurate: [Q-Anchored answers are more accurate],
  q_more_popular: [Q-Anchored subjects are more popular],
  patching_flips_q_more: [patching flips Q-Anchored samples more],
  removal_moves_q_more: [removing the question moves Q-Anchored samples more],
  q_abstains_less: [the model abstains less on Q-Anchored questions],
  group_is_predictable: [clean activations predict the group],
  mixture_beats_probe: [Mixture-of-Probes beats the probe],
  saliency_has_two_peaks: [saliency to the answer has two peaks],
  later_saliency_has_two_peaks: [saliency to later positions has two peaks],
)

#let values(rows) = numbers(rows, "value")
#let above(rows, null: 0) = numbers(rows, "low").filter(low => low > null).len()
#let below(rows, null: 0) = numbers(rows, "high").filter(high => high < null).len()
#let is-refuted(row) = row != none and row.verdict in ("fails", "published effect ruled out")
#let held-in(rows) = among(held(rows), rows)
#let shown(rows) = if rows.len() > 1 [holds in #held-in(rows)] else if held(rows) == 1 [holds] else [is not established]
#let with-verdict(rows, verdict) = among(where(rows, verdict: verdict).len(), rows)
#let mostly(rows) = 2 * held(rows) > rows.len()
#let models-of(profile) = listed(distinct(overview(profile).pieces, "model"))
#let sets-of(profile) = listed(distinct(overview(profile).pieces, "label"))
#let waiting(profile) = {
  let run = overview(profile)
  run.at("pieces_planned", default: run.pieces.len()) - run.pieces.len()
}

// The published claims that were judged, by what is known of them.
#let standing(claims) = {
  let sorted = (all: (), some: (), refuted: (), unspecific: (), open: ())
  for name in clauses.keys() {
    let rows = judged(claims, name)
    if rows == () { continue }
    let n = held(rows)
    let kind = if n == rows.len() { "all" } else if n > 0 { "some" } else if (
      is-refuted(pooled(claims, name)) or rows.all(is-refuted)
    ) { "refuted" } else if where(rows, verdict: "not specific") != () { "unspecific" } else { "open" }
    sorted.at(kind).push(name)
  }
  sorted
}
#let replicated(claims) = standing(claims).all + standing(claims).some
// Most runs of some world with one mechanism give it too.
#let needs-only-one(name) = calc.max(0, ..simulated(name, 1)) > 50
// It holds in most pairs as published, and no longer within the probe's verdict.
#let dissolves(claims, name) = (
  mostly(judged(claims, name)) and not mostly(judged(claims, name + "_within_verdict"))
)
// A gap can cease to hold because its interval widens, which is no sign that it has closed.
#let keeps-its-size(claims, name) = {
  let both = (name, name + "_within_verdict").map(claim => pooled(claims, claim))
  let sizes = values(both.filter(row => row != none))
  sizes.len() == 2 and sizes.first() != 0 and sizes.last() / sizes.first() > 0.5
}

// The pairs with an untouched subgroup and with yes-or-no answers, and what is known of those answers.
#let spared(profile, claims) = yes-or-no.at(profile).filter(pair => {
  held(of(judged(claims, "untouched_share"), pair)) > 0
})
// The untouched share under each variant, in the pairs where our own choices find a subgroup.
#let retried(profile, claims) = if "robustness" not in charts.at(profile) { () } else {
  run(rows(profile, "robustness"), "untouched_share").filter(row => {
    row.variant != "default" and held(of(judged(claims, "untouched_share"), row)) > 0
  })
}
#let vanishes(pair) = pair.share_without != none and pair.share_without.value == 0

// The answer to the title, as a sentence.
#let answer(claims) = {
  let rows = judged(claims, "untouched_share")
  if rows == () [The test that tells two pathways from one has not been run.] else if mostly(rows) [
    We find the mark of a second pathway: the knockout leaves a subgroup untouched in #held-in(rows).
  ] else if held(rows) > 0 [
    The evidence for a second pathway is mixed: the knockout leaves a subgroup untouched in only
    #held-in(rows).
  ] else [
    We find no evidence of a second pathway: the knockout leaves no subgroup untouched that we can detect,
    #if where(rows, verdict: "fails") == () [though we cannot rule one out.] else [
      and one of #percent(rules.smallest_group) or more is ruled
      out#if rows.len() > 1 [ in #with-verdict(rows, "fails")].]
  ]
}

#let traced(profile, claims) = {
  let repeats = retried(profile, claims)
  if repeats != () and not mostly(repeats) [
    The finding is fragile: it recurs in #among(held(repeats), repeats, noun: "rerun") with other settings.
  ]
  let (pairs, found) = (spared(profile, claims).filter(vanishes), held(judged(claims, "untouched_share")))
  if found > 0 and pairs.len() == found [
    In a check that we added afterwards, that subgroup is no longer found once
    #listed(distinct(pairs, "label"))'s yes-or-no answers are left out.
  ]
}

#let explained(claims) = {
  let (found, simple) = (replicated(claims), replicated(claims).filter(needs-only-one))
  if simple != () [
    #if simple == found [Every one that replicates] else [Of those that replicate, #simple.len()]
    also #if simple == found or simple.len() == 1 [holds] else [hold] in a simulated model with one
    mechanism.
  ]
}

#let headline(profile) = {
  let claims = rows(profile, "claims")
  let wordings = (
    all: n => [#n #if n > 1 [hold] else [holds] wherever tested],
    some: n => [#n #if n > 1 [hold] else [holds] in part],
    unspecific: n => [a placebo matches #n],
    refuted: n => [#n #if n > 1 [are] else [is] contradicted],
    open: n => [#n #if n > 1 [stay] else [stays] open],
  )
  let counts = standing(claims).pairs().filter(((_, names)) => names != ())
  [
    We judge #standing(claims).values().flatten().len() published claims, with #models-of(profile)
    on #sets-of(profile)#if waiting(profile) > 0 [, in #counted(overview(profile).pieces.len(), "pair")
    (the finished part of a larger run)]. Of these,
    #listed(counts.map(((kind, names)) => wordings.at(kind)(names.len()))). #explained(claims)
    #answer(claims) #traced(profile, claims)
  ]
}

#let studied(profile) = {
  let pieces = overview(profile).pieces
  let controls = rows(profile, "controls")
  let overall(piece, metric) = first(where(of(controls, piece), metric: metric))
  let quality(metric) = span(values(where(controls, metric: metric)), digits: 2)
  [
    We ran #models-of(profile)#if pieces.first().family == "smollm2" [ #cite("smollm")] on #sets-of(profile).
    #if waiting(profile) > 0 [
      *This run is not finished:* #waiting(profile) of its #overview(profile).pieces_planned pairs are
      still to come, and each verdict may change as they do.
    ]
    #if where(controls, metric: "log_loss") == () [
      *It was made with version 0.1,* whose probes are not calibrated and whose intervals are too narrow.
    ] else [
      #see(profile, "pairs") gives the samples and the probes. The probe's AUC is #quality("probe_auc"),
      its calibration slope is #quality("calibration_slope"), and the groups agree between draws of the
      folds with a kappa of #quality("group_kappa").
    ]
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
        interval(overall(p, "probe_auc"), digits: 2),
        ..("calibration_slope", "group_kappa").map(metric => {
          span(values(where(of(controls, p), metric: metric)), digits: 2)
        }),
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

#let replication(claims, pieces) = {
  let (all, some, refuted, unspecific, open) = standing(claims)
  let clause(name) = {
    let rows = judged(claims, name)
    let failed = where(rows, verdict: "fails").map(row => [#row.model on #first(of(pieces, row)).label])
    let notes = if name in some { (held-in(rows),) } else { () }
    if failed != () { notes.push([it fails for #listed(failed)]) }
    [#clauses.at(name)#if notes != () [ (#notes.join("; "))]]
  }
  let paragraph(title, lead, names) = if names != () [
    #parbreak()
    *#title.* #lead that #names.map(clause).join("; that ", last: "; and that ").
  ]
  paragraph([What replicates], [Wherever we can test it, we find], all)
  paragraph([What replicates in part], [In some pairs we find], some)
  paragraph([What does not replicate], [The intervals exclude the published finding], refuted)
  paragraph(
    [What is not specific to truthfulness],
    [A probe of permuted labels shows as much wherever we find],
    unspecific,
  )
  paragraph([What is left open], [We can neither confirm nor rule out], open)
}

#let placebos(claims) = {
  let tested = claims.filter(row => not is-pooled(row) and row.claim in distinct(simulations, "claim"))
  let significant = tested.filter(row => row.verdict.starts-with("holds") or row.verdict == "not specific")
  let matched = where(significant, verdict: "not specific")
  if significant != () [
    Over all claims and pairs, #counted(significant.len(), "estimate") would pass by
    #if significant.len() == 1 [its] else [their] interval alone, and a placebo matches
    #count(matched.len()) of them.
  ]
}

#let accuracy(claims, controls, pieces) = {
  let (raw-gap, within) = ("", "_within_verdict").map(end => judged(claims, "q_more_accurate" + end))
  let flipped(verdict) = for piece in pieces {
    let rows = where(of(controls, piece), metric: "answer_accuracy", within: verdict)
    let (q, all) = ("Q", "all").map(group => int(first(where(rows, group: group)).n))
    if all > 0 { (100 * q / all,) } else { () }
  }
  [
    The knockout flips #span(flipped("predicted_right"))% of the samples that the probe first called
    right, and #span(flipped("predicted_wrong"))% of those that it called wrong. The Q-Anchored group's
    lead in accuracy is #span(values(raw-gap)) points, and #shown(raw-gap). Among samples with
    the same first verdict it is #span(values(within)) points, and #shown(within).
  ]
  if dissolves(claims, "q_more_accurate") and not keeps-its-size(claims, "q_more_accurate") [
    So the Answer Accuracy chart cannot by itself show two pathways: it mostly repeats the probe's own
    verdict. A real gap is not excluded, since the intervals within the verdict reach
    #fixed(calc.max(0, ..numbers(within, "high")), digits: 0) points.
  ]
  let others = (q_more_popular: [popularity], q_abstains_less: [abstention]).pairs()
  for (name, noun) in others.filter(((name, _)) => judged(claims, name) != ()) [
    The gap in #noun #shown(judged(claims, name)) as published, and
    #shown(judged(claims, name + "_within_verdict")) within the verdict.
    #if dissolves(claims, name) and keeps-its-size(claims, name) [
      Its pooled estimate keeps over half of its size, though, so the verdict need not explain it: the
      comparison may only have too few samples.
    ]
  ]
}

#let interventions(claims, controls) = {
  let names = ("patching_flips_q_more", "removal_moves_q_more")
  let (patching, removal) = names.map(name => judged(claims, name + "_within_verdict"))
  let other = where(controls, metric: "patched_other_flips", group: "Q-A", within: "all")
  if patching != () and removal != () [
    Within the verdict, the gap under patching #shown(patching), and that under removal #shown(removal).
    #if where(patching + removal, verdict: "not specific") != () [
      A placebo matches #among(where(patching + removal, verdict: "not specific").len(), patching + removal,
      noun: "estimate"): a sample that one edit of the question moves is moved by another, whatever the
      probe has learnt.
    ]
    #if held(patching + removal) > 0 [
      Where they hold, the group says more than the verdict does: it marks samples whose reading
      depends on the question. Both interventions are close relatives of the knockout, though, and
      one mechanism of varying strength gives the same gaps.
    ]
    Patching the exact tokens opens a gap of #span(values(judged(claims, names.first()))) points between
    the groups, and patching as many _other_ tokens one of #span(values(other)).
    #if above(other) > 0 [
      That too lies above zero in #among(above(other), other), so the dependence is not on the exact
      tokens alone.
    ]
  ]
}

#let separation(claims, pieces) = {
  let rows = judged(claims, "untouched_share")
  let estimated = rows.filter(row => row.value != "")
  let found = estimated.filter(row => held((row,)) > 0)
  let others = estimated.filter(row => row not in found)
  let share(row) = [#fixed(row.value, digits: 0, scale: 100)% for #row.model on #first(of(pieces, row)).label (95%
    interval #span(numbers((row,), "low") + numbers((row,), "high"), scale: 100))]
  answer(claims)
  if found != () [ The estimated share is #listed(found.map(share)).]
  if others != () [
    #if found == () [The estimated share] else [Elsewhere it] is #span(values(others), scale: 100)%, and
    its 95% interval ends at #span(numbers(others, "high"), scale: 100)%.
    #if found != () [A share of #percent(rules.smallest_group) or more is ruled out in #with-verdict(rows, "fails").]
  ]
  if estimated.len() < rows.len() [
    In #among(rows.len() - estimated.len(), rows) there is no estimate, because the knockout moves too
    little or the fitted groups overlap, as they do when one mechanism is weak for many samples.
  ]
  if held(rows) > 0 [An untouched subgroup is what a second pathway predicts, though it is not yet a mechanism.]
}

#let subgroup(profile, claims) = {
  let pairs = spared(profile, claims)
  let without(pair) = if pair.share_without == none [there is no estimate] else {
    let share = pair.share_without
    [the estimate is #fixed(share.value, digits: 0, scale: 100)% (#span((share.low, share.high), scale: 100))]
  }
  let described(pair) = [
    #pair.model answers yes or no in #pair.answers samples of #pair.label. Their median change of logit
    is #fixed(pair.median_move), against #fixed(pair.others_median_move) for the other answers that the
    probe called right, and without them #without(pair).
  ]
  let total(field) = pairs.map(pair => pair.at(field)).sum()
  if pairs != () [
    We singled out the yes-or-no answers after seeing the result, so what follows changes no verdict.
    #pairs.map(described).join()
    #if pairs.all(vanishes) [
      Half of all our samples are right by design, but #total("right") of these #total("answers") are, and
      the probe calls #if total("called_right") == total("answers") [all] else [#total("called_right")] of them right. A guess between two options often succeeds where other
      answers rarely do, so the answer's form alone predicts its label. That is a cue that needs no question, and it
      shows that the test can find one in a real model, but it need not be knowledge of what is true.
      The estimated share can exceed theirs, since the fit assumes the same share among the samples that
      would hardly move either way.
    ]
  ]
  for row in where(retried(profile, claims), variant: "another_seed").filter(row => row.value != "") {
    if held((row,)) == 0 [

      This estimate is less certain than its interval says. For #row.model on
      #first(of(overview(profile).pieces, row)).label, another random seed alone gives
      #fixed(row.value, digits: 0, scale: 100)% (#span((float(row.low), float(row.high)), scale: 100)).
      #if of(pairs.filter(vanishes), row) != () [
        So the subgroup's loss without the yes-or-no answers suggests its cause, but does not establish it.
      ]
      Likewise, where a subgroup is ruled out, that holds only for the probes that we fitted.
    ]
  }
}

#let saliency(claims) = {
  let (to-answer, to-later) = ("", "later_").map(start => judged(claims, start + "saliency_has_two_peaks"))
  let of-logit = ("", "later_").map(start => judged(claims, start + "saliency_has_two_peaks_of_logit"))
  [
    A smoothed density can show bumps by chance, so we test for a valley between two peaks, in samples
    that did not choose its place. We find one in #held-in(to-answer) for the attention from the answer,
    and in #held-in(to-later) for that from all later positions.
    #if held(to-answer + to-later) > 0 [
      The loss's gradient holds the probe's error as a factor, which alone can make two peaks. Without
      it, a valley remains in #held-in(of-logit.first()) and #held-in(of-logit.last()).
    ]
  ]
}

#let detectors(detection, pieces) = {
  let gain(method) = where(detection, method: method, metric: "gain")
  let least = gain("logits_min")
  let their-rows = where(published, table: "detection", method: "mixture")
  let theirs = their-rows.map(row => {
    float(row.value) - float(first(where(of(published, row), method: "probe")).value)
  })
  [
    Mixture-of-Probes changes the probe's AUC by #span(values(gain("mixture")), digits: 1, scale: 100)
    points, where the published gains are #span(theirs, digits: 1, scale: 100), for
    #listed(distinct(their-rows, "model")). The least log-probability of the answer's tokens, which needs
    no training, #if above(least) + below(least) == 0 [cannot be told from the probe] else [beats the
    probe in #among(above(least), least) and loses to it in #among(below(least), least)]. Our probes and experts are fitted on at most
    #calc.max(..pieces.map(piece => piece.samples)) samples, and might gain from more.
  ]
}

#let robustness(table) = {
  let own = table.filter(row => not is-pooled(row) and row.verdict != "not run")
  let (usual, varied) = (where(own, variant: "default"), own.filter(row => row.variant != "default"))
  let holds(row) = row.verdict.starts-with("holds")
  let held-before(row) = where(of(usual, row), claim: row.claim).any(holds)
  let (kept, others) = (varied.filter(held-before), varied.filter(row => not held-before(row)))
  let untouched = where(varied, claim: "untouched_share")
  let spelt(rows) = listed(distinct(rows, "variant").map(name => [“#name.replace("_", " ")”]))
  let reversed = where(kept, verdict: "fails")
  let revived = where(others, claim: "q_more_accurate_within_verdict").filter(holds)
  [
    #if kept != () [
      Where a claim holds under our own choices, it still holds in #among(held(kept), kept, noun: "repeat"),
      and #if reversed == () [fails in none] else [fails in #reversed.len(), under #spelt(reversed)].
    ]
    #if others != () [Where it does not, it comes to hold in #among(held(others), others, noun: "repeat").]
    #if revived != () [
      That includes the accuracy gap within the verdict, at #span(values(revived)) points under
      #spelt(revived), so its absence depends on our choices. The variants are not corrected for their number.
    ]
    #if held(untouched) == 0 [
      No variant shows an untouched subgroup, and one is ruled out in
      #among(where(untouched, verdict: "fails").len(), untouched, noun: "repeat").
    ] else [
      An untouched subgroup appears in #among(held(untouched), untouched, noun: "repeat"), under
      #spelt(untouched.filter(holds)).
    ]
  ]
}

#let conclusion(profile) = {
  let claims = rows(profile, "claims")
  let judged = standing(claims).values().flatten()
  [
    With #models-of(profile) on #sets-of(profile), #count(replicated(claims).len()) of the
    #judged.len() published claims that we judged #if replicated(claims).len() > 1 [replicate] else [replicates]
    in whole or in part. #explained(claims)
    #if dissolves(claims, "q_more_accurate") [
      The gap in accuracy between the groups is no longer established once the probe's verdict is held fixed.
    ]
    #answer(claims) #traced(profile, claims)
    #if waiting(profile) > 0 [This rests on the finished part of the run.]
    #parbreak()
  ]
}
