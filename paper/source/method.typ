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
answers as we need, and as many wrong ones. Each of those is a _sample_, and one model on one benchmark is a _pair_.

For each layer, a logistic regression predicts whether the answer is right from #site, at #token. Its
_logit_ is the log-odds of “right”, and its _verdict_ is “right” if that probability reaches
#probes.threshold. It is cross-fitted in #probes.folds folds#if probes.at("split_by", default: "subject") == "subject" [ that
keep each subject together], so no sample is scored by a probe that saw it, and averaged over
#counted(probes.at("seeds", default: 1), "draw") of the folds. $C$ is the inverse
of its L2 penalty, so a larger $C$ gives a more confident probe.
#if probes.c == "auto" [We tune $C$ by log-loss on inner folds.] else [We fix $C = #probes.c$.] A
sample's _best layer_ is the one with the least log-loss on other samples. A probe's _AUC_ is the chance
that it rates a right answer above a wrong one, which is 0.5 for a guess.

== The knockout

The _exact tokens_ of a question are those of its subject and of the property that it asks for. PopQA
names both. Elsewhere a rule takes whole names and phrases, and never sees the gold answer. The
_exact knockout_, an attention knockout #cite("geva"), stops every later position from attending to those tokens, in all
layers up to the probe's. We
#if settings.activations.knockout == "mask" [mask them before the softmax] else [set their weights to
zero after the softmax]. If the probe's verdict then flips, the sample is Q-Anchored (Q) at that
layer, and otherwise A-Anchored (A). With $p$ the probability of the class that the probe first chose,
the size of the effect is
$ Delta P = 100 (p_"after" - p_"before"). $
_Answer Accuracy_ is the share of right answers within a group. Both definitions are our reading of the
published charts. The _accuracy gap_ is the Answer Accuracy of Q minus that of A, at each sample's best layer.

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
  placement: auto,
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

== Intervals and verdicts

Parentheses and brackets hold 95% intervals. Cross-fitted scores err alike, because each sample helps to
train the probes that score the others. So we multiply the variance of a cross-fitted AUC by
#rules.cross_fitting, a factor that we set on permuted labels. The interval of a gap between the groups includes
the variance of #rules.refits refits of the probe on half of the subjects. A _pooled_ estimate averages the
models on each benchmark and then the benchmarks. Its interval allows for models that err alike and for
benchmarks that disagree, and it leaves out a pair whose probe is at chance.

In a pair, a claim _holds_ if its interval lies on the claimed side, at a false discovery rate of
#percent(settings.claims.false_discovery_rate) #cite("benjamini"), and _fails_ if it lies on the other. An interval below
the published effect _rules it out_. Anything else is _inconclusive_, which is no evidence against the claim.

== A transformer whose sources are known

To check our measures, we train a tiny Llama on invented subjects, each of which has a home. It reads a
question and an answer, and learns the home and whether the answer is true. A place is true only if it matches
the subject, while a few numbers are always true and a few always false. We give this _known transformer_
three sets of answers. With _one source_, all are places, so only the match tells right from wrong. With _two
sources_, some of the right and of the wrong answers are such numbers. With _two sources, if wrong_, only
wrong ones are. Each set is drawn many times, and goes through the same code as the benchmarks.
