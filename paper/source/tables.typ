// The paper's tables.

#import "data.typ": *
#import "format.typ": *

#let marks = (
  holds: text(fill: rgb("#004488"))[●],
  "holds but smaller": text(fill: rgb("#004488"))[◐],
  fails: text(fill: rgb("#BB5566"), weight: "bold")[✕],
  "published effect ruled out": text(fill: rgb("#BB5566"), weight: "bold")[▼],
  inconclusive: [○],
  "probe at chance": [?],
  "not run": text(fill: luma(120))[·],
).pairs().map(((verdict, mark)) => (verdict, text(font: "DejaVu Sans Mono", mark))).to-dict()

// The claims that were published are those on which we made a prediction.
#let judged(profile) = findings(profile).predictions.keys().filter(name => name not in rules.own_predictions)
#let key(profile) = {
  let used = distinct(rows(profile, "claims").filter(row => row.claim in judged(profile)), "verdict")
  marks.pairs().filter(((verdict, _)) => verdict in used).map(((verdict, mark)) => [#mark~#verdict]).join(", ")
}

#let control(rows, metric, group: "all") = first(where(rows, metric: metric, group: group, within: "all"))

#let range-of(prediction, digits) = {
  let end(value) = if value == calc.round(value, digits: 4) and digits > 2 or value == calc.round(value, digits: 1) {
    str(value)
  } else { fixed(value, digits: digits) }
  let (above, below) = (prediction.above, prediction.below)
  if above == none and below == none [–] else if below == none [> #end(above)] else if above == none [
    < #end(below)] else [#end(above) to #end(below)]
}
#let outcome-of(prediction) = if prediction.outcome == "refuted" { strong[refuted] } else { prediction.outcome }

#let pairs(profile) = {
  let (controls, excesses) = (rows(profile, "controls"), findings(profile).one_mechanism.excess_gap_by_pair)
  ruled(
    9,
    ([Model], [Benchmark], [Asked], [Dropped], [Right], [Samples], [AUC], [Accuracy gap], [Excess gap]),
    overview(profile).pieces.map(pair => (
      pair.model,
      pair.label,
      str(pair.asked),
      str(pair.dropped),
      [#fixed(pair.accuracy)%],
      str(pair.samples),
      interval(control(of(controls, pair), "probe_auc"), digits: 2),
      interval(control(of(controls, pair), "answer_accuracy", group: "Q-A"), digits: 0),
      interval(first(of(excesses, pair)), digits: 0),
    )),
    left: 2,
  )
}

#let published-claims(profile) = {
  let (pairs, found, claims) = (overview(profile).pieces, findings(profile), rows(profile, "claims"))
  let models = distinct(pairs, "model")
  let rates = if has-known { where(rows("known", "rates"), world: "one_source") } else { () }
  let row(name) = {
    let verdict(pair) = where(of(claims, pair), claim: name).at(0, default: (verdict: "not run")).verdict
    let claim = found.claims.at(name, default: (pooled: none, digits: 0))
    let rate = first(where(rates, claim: name))
    (
      statements.at(name),
      ..models.map(model => box(where(pairs, model: model).map(pair => marks.at(verdict(pair))).join(h(2pt)))),
      interval(claim.pooled, digits: claim.digits),
      if rate == none [–] else [#rate.holds~of~#rate.runs],
    )
  }
  let heading(model) = text(7pt)[#model.replace("-", "\n", count: 1)]
  ruled(
    models.len() + 3,
    ([Claim], ..models.map(heading), [Pooled], [One\ source]),
    judged(profile).map(row),
  )
}

#let detection(profile) = {
  let table = rows(profile, "detection")
  let row(pair, method, metric) = first(where(of(table, pair), method: method, metric: metric))
  ruled(
    methods.len() + 3,
    ([Model], [Benchmark], ..methods.values().map(name => name.replace(" ", "\n")), [Mixture's\ gain]),
    overview(profile).pieces.map(pair => (
      pair.model,
      pair.label,
      ..methods.keys().map(method => {
        let auc = row(pair, method, "auc")
        if auc == none [–] else { fixed(auc.value, scale: 100) }
      }),
      interval(row(pair, "mixture", "gain"), scale: 100),
    )),
    left: 2,
  )
}

#let planted-worlds(profile) = {
  let worlds = findings(profile).one_mechanism.planted_worlds
  let shown = (records: strong[Our records]) + world-labels
  ruled(
    5,
    ([World], [Accuracy gap], [Excess gap], [Error in ΔP of Q], [Re-centred gap]),
    shown.pairs().filter(((name, _)) => name in worlds).map(((name, title)) => (
      title,
      ..("accuracy_gap", "excess_gap", "delta_p_error", "recentred_gap").map(metric => fixed(worlds.at(name).at(metric))),
    )),
  )
}

#let predictions(profile) = {
  let found = findings(profile)
  let pooled = found.claims.pairs().map(((name, claim)) => (name, claim.pooled)).to-dict() + found.measures
  let row((name, own)) = {
    let is-ours = name in rules.own_predictions
    let digits = if own.measure.starts-with("auc") { 3 } else if is-ours { 1 } else {
      found.claims.at(name, default: (digits: 0)).digits
    }
    (
      if is-ours { own.statement } else [“#statements.at(name)”: #lower(own.statement)],
      range-of(own, digits),
      interval(pooled.at(own.measure, default: none), digits: digits),
      outcome-of(own),
    )
  }
  ruled(4, ([Prediction], [Range], [Pooled], [Outcome]), found.predictions.pairs().map(row))
}

#let scale-predictions() = {
  let found = findings("scale")
  let row(own) = {
    let digits = if own.measure.ends-with("gain") { 3 } else { 1 }
    let pooled = found.measures.at(own.measure, default: none)
    (own.statement, range-of(own, digits), interval(pooled, digits: digits), outcome-of(own))
  }
  ruled(4, ([Prediction], [Range], [Pooled], [Outcome]), found.predictions.values().map(row))
}

#let by-model(profiles) = {
  let models = profiles.map(profile => findings(profile).one_mechanism.by_model).sum()
  let value(title, fit, metric, digits: 1) = (
    title,
    ..models.values().map(own => fixed(own.at(fit).at(metric, default: none), digits: digits)),
  )
  let estimate(title, name) = (title, ..models.values().map(own => interval(own.at(name, default: none))))
  ruled(
    1 + models.len(),
    ([Measure], ..models.keys()),
    (
      value([The probe's AUC], "fit", "probe_auc", digits: 2),
      value([Accuracy gap], "fit", "observed_accuracy_gap"),
      value([… predicted by one mechanism], "fit", "predicted_accuracy_gap"),
      estimate([Excess gap], "excess_gap"),
      estimate([… with $C = 1$], "excess_gap_c_1"),
      value([ΔP of Q], "fit", "observed_delta_p_Q"),
      value([… with $C = 1$], "fit_c_1", "observed_delta_p_Q"),
      estimate([Held-out error in the ΔP of Q], "held_out_delta_p_error"),
      estimate([… with $C = 1$], "held_out_delta_p_error_c_1"),
    ),
  )
}

#let measures() = {
  let (worlds, controls) = (overview("known").pieces, rows("known", "controls"))
  let excesses = findings("known").one_mechanism.excess_gap_by_pair
  let row(title, metric, claim: none, digits: 2) = (
    title,
    ..reported.map(profile => interval(digits: digits, if claim == none {
      findings(profile).measures.at(metric, default: none)
    } else { findings(profile).claims.at(claim, default: (pooled: none)).pooled })),
    ..worlds.map(world => {
      interval(control(of(controls, world), metric, group: if claim == none { "all" } else { "Q-A" }), digits: digits)
    }),
  )
  let named(profile) = distinct(overview(profile).pieces, "model").join(linebreak())
  ruled(
    1 + reported.len() + worlds.len(),
    ([Measure], ..reported.map(named), ..worlds.map(world => [Known:\ #world.label])),
    (
      row([The probe's AUC], "probe_auc"),
      row([… after the random knockout], "auc_random"),
      row([… after the exact knockout], "auc_exact"),
      row([… with no question], "auc_no_question"),
      row([… with no question, retrained], "auc_no_question_retrained"),
      row([The AUC of the answer's text], "auc_answer_text"),
      row([Prefers the model's own answer (%)], "prefers_own_answer", digits: 0),
      row([Accuracy gap (points)], "answer_accuracy", claim: "q_more_accurate", digits: 0),
      (
        [Excess gap (points)],
        ..reported.map(profile => interval(findings(profile).measures.excess_gap, digits: 0)),
        ..worlds.map(world => interval(first(of(excesses, world)), digits: 0)),
      ),
    ),
  )
}

#let safety-verdicts(profile) = {
  let pairs = overview(profile).pieces
  let claims = rows(profile, "claims").filter(row => of(pairs, row) == () and not is-pooled(row))
  let verdicts = ("holds", "fails", "inconclusive", "not run")
  let counts(name) = verdicts.map(verdict => where(claims, claim: name, verdict: verdict).len())
  ruled(
    5,
    ([Claim], [Holds], [Fails], [Inconclusive], [Not run]),
    distinct(claims, "claim").map(name => (statements.at(name), ..counts(name).map(str))),
  )
}
