#import "data.typ": *
#import "format.typ": *
#import "references.typ": *
#import "diagram.typ": knockout-diagram

#let settings = overview(lead).settings
#let probes = settings.probes
#let site = (
  mlp: [the output of the layer's MLP],
  attention: [the output of the layer's attention],
  residual: [the residual stream after the layer],
).at(settings.activations.site)
#let token = (
  last_exact: [the last token of the answer's key entity],
  before_answer: [the token before the answer],
  final: [the answer's final token],
).at(settings.activations.token)
#let prompt = (
  few_shot: [after #counted(settings.answers.examples.len(), "example") of short answers],
  zero_shot: [with no examples],
  chat: [in its chat template],
).at(settings.answers.style)

== Answers and probes

A model answers closed-book questions from PopQA #cite("popqa"), TriviaQA #cite("triviaqa"), HotpotQA
#cite("hotpotqa") and Natural Questions (NQ) #cite("nq", "nq-open"), greedily and #prompt. An answer
that restates the question would carry it around the knockout, so such answers are dropped, with those
that are empty or cut short. Rules over whole words grade the rest; we checked them against people's
verdicts in EVOUNA #cite("evouna"). Questions are asked in a fixed order until there are as many right
answers as we need, and as many wrong ones. We call one model on one benchmark a _pair_.

For each layer, a logistic regression predicts whether the answer is right from #site, at #token. It
is cross-fitted in #probes.folds folds#if probes.at("split_by", default: "subject") == "subject" [ that
keep each subject together], so no sample is scored by a probe that saw it, and averaged over
#counted(probes.at("seeds", default: 1), "draw") of the folds. Its penalty is
#if probes.c == "auto" [chosen by log-loss on inner folds] else [fixed, with $C = #probes.c$]. A
sample's _best layer_ is the one with the least log-loss on other samples.

== The knockout

The _exact tokens_ of a question are those of its subject and of the property that it asks for. PopQA
names both. Elsewhere a rule takes whole names and phrases, and never sees the gold answer. An
attention knockout #cite("geva") stops every later position from attending to those tokens, in all
layers up to the probe's. We
#if settings.activations.knockout == "mask" [mask them before the softmax] else [set their weights to
zero after the softmax]. If the probe's verdict then flips, the sample is Q-Anchored (Q) at that
layer, and otherwise A-Anchored (A). With $p$ the probability of the class that the probe first chose,
the size of the effect is
$ Delta P = 100 (p_"after" - p_"before"). $
_Answer Accuracy_ is the share of right answers within a group. Both definitions are our reading of the
published charts.

@knockout shows what is hidden.
#if overview(lead).example != none {
  let (example, pair) = (overview(lead).example, overview(lead).pieces.first())
  let (q, a) = (example.Q, example.A)
  [
    Take a real sample: a right answer of #pair.model on #pair.label. The probe of layer #q.layer gives it
    a probability of #percent(q.before) of being right, and #percent(q.after) with the exact tokens hidden.
    The verdict flips, so the sample is Q-Anchored, and ΔP is #fixed(q.delta_p, digits: 0). For another
    right answer the probability goes from #percent(a.before) to #percent(a.after), so that one is A-Anchored.
    Whether the two differ in kind, or only in how far they moved, is the question of this paper.
  ]
}
#floating(
  knockout-diagram("In which country is the city of Oslo ? A: Norway".split(), exact: ("country", "Oslo")),
  [
    The knockout, on a question of our own. A filled square means that the word of its row may attend to
    the word of its column, and a cross that it is blocked. The exact words are bold. The answer, in
    italics, is kept as the model gave it, and the probe reads there. The model works on tokens, and the
    examples before the question are not shown.
  ],
  <knockout>,
)

== The published evidence

The gap in ΔP between the groups is true by construction, so the case for two pathways rests on
further experiments, which we repeat at each sample's best layer. A _random knockout_ hides as many
other tokens of the question, or all if there are fewer. _Patching_
swaps in another question's exact tokens, and _removal_ leaves the question out. A second prompt lets
the model say “I don't know”. PopQA records how popular each subject is. A classifier predicts the
group from the clean activations, and _Mixture-of-Probes_ uses it to weight one expert probe for each
group. Last, the _saliency_ of an attention weight $A$ is $abs(A dot partial L \/ partial A)$, where we
take $L$ to be the probe's loss; that of the exact tokens is said to have two peaks.

== Telling two pathways from one

*The re-centred knockout.* A knockout that lowers every logit flips the samples that were first called right.
So we form the groups again after taking its mean shift from the logits.

*AUC by condition.* The groups depend on a threshold, and the probe's AUC does not. We measure it on the
clean text, after each knockout, and with no question. A probe that is _retrained_ with no question shows
what is still there, and we claim a _second source_ if it beats chance. Beside it stand classifiers of the
answer's text alone and of the question's, on the TF-IDF of runs of characters.

*The swapped answer.* We pair right answers of one type, each of which the grader calls wrong for the other's
question, swap them, and count how often the probe prefers the model's own. A probe that reads only the
question, or only the answer, does so half of the time.

*A known transformer.* We train a tiny Llama on invented subjects, each of which has a home. It reads a
question and an answer, and learns the home and whether the answer is true. A place is true only if it matches
the subject, while a few numbers are always true and a few always false. We then give it three _worlds_ of
answers. In one, all are places, so only the match tells right from wrong. In the second, some of the right and of the wrong
answers are such numbers, and in the third only wrong ones are. Each world is drawn many times, and goes through the same code.
We chose the test for a second source on other draws than those that we report.

== Verdicts and predictions

In a pair, a claim _holds_ if its 95% interval lies on the claimed side, at a false discovery rate of
#percent(settings.claims.false_discovery_rate) #cite("benjamini"), and _fails_ if it lies on the other. An interval below
the published effect _rules it out_. Anything else is _inconclusive_, which is no evidence against the claim.
The intervals of gaps include the variance of #rules.refits refits of the probe on half of the subjects. A
_pooled_ estimate averages the models on each benchmark and then the benchmarks, and its interval allows
for benchmarks that disagree. It leaves out a pair whose probe is at chance.

We first ran the instruct versions of SmolLM2 360M and 1.7B, and chose our measures after seeing those
results. They suggested the predictions, which we committed to the repository before we ran the base
models, and no result below is theirs. Each prediction is a range for one pooled estimate. It is _confirmed_
if the 95% interval lies inside that range, _refuted_ if it lies outside, and otherwise _undecided_. Nothing
corrects for their number, so we named the re-centred gap as the main one.
