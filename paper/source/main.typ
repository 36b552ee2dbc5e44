#import "data.typ": *
#import "format.typ": *
#import "references.typ": *
#import "findings.typ" as says
#import "mechanism.typ"
#import "results.typ"
#import "scale.typ" as larger

#let title = [One pathway or two? Testing the evidence for truthfulness pathways in
  #if "paper" not in reported [small ]language models]
#set document(title: title, date: none)
#set page(paper: "a4", margin: 2cm, numbering: "1")
#set text(10pt, lang: "en", region: "gb")
#set par(justify: true, leading: 0.55em, spacing: 0.95em)
#set heading(numbering: "1.1")
#show heading: set block(above: 1.2em, below: 0.75em)
#show heading.where(level: 1): set text(12pt)
#show heading.where(level: 2): set text(10.5pt)
#set place(clearance: 1.2em)
#show figure.caption: it => align(start, text(9pt, it))
#show figure.where(kind: table): set figure.caption(position: top)

#align(center)[#par(justify: false, text(15pt, weight: "bold", title)) The depthprobe developers]

#let families-run = if "paper" in charts {
  distinct(overview("paper").pieces + swept("paper"), "family")
} else { () }
#let not-run = ("Mistral", "Llama", "Ouro").filter(name => lower(name) not in families-run)

#pad(x: 1.2cm, y: 0.4em)[
  *Abstract.* A linear probe on a language model's activations can tell whether the model's answer is
  right. #by("luo") report that this signal arrives by two pathways, one from the question and one from
  the answer alone. They hide the question's key words, and find that the answers on which the probe
  then changes its verdict are far more accurate than the rest. We repeat their experiment, and ask how
  much of its result needs two pathways.
  #larger.failure
  #for profile in reported {
    mechanism.headline(profile)
    if profile == "study" and has-scale { larger.in-brief + [With SmolLM2, we also test the other evidence. ] }
    says.tally(findings(profile).published)
  }
  #if reported != () { says.one-source-in-brief }
  #if not-run != () [
    We did not run #not-run.join(", ", last: " or "), which the published experiments use, and no result here is theirs.
  ]
  Every table and figure can be computed again, byte for byte.
]

= Introduction

Language models state falsehoods as fluently as facts, yet their activations often show the
difference. A classifier on hidden states separates true statements from false ones #cite("azaria"),
and when a model answers a question, the signal is concentrated in the tokens of the answer itself
#cite("orgad"). Such _probes_ are a cheap way to detect hallucinations. How far to trust one depends on
what it reads: a match between question and answer, or only how familiar the answer is.

#by("luo") argue that it reads both, by separate routes. They hide the question's key words from the
rest of the text, which is called a _knockout_, and ask the probe again. Samples whose verdict flips are
called _Q-Anchored_, and the others _A-Anchored_. In Llama and Mistral models, the knockout changes the
probe's probability a great deal in the first group and hardly at all in the second, and the first
group's answers are more accurate. Their charts show both effects layer by layer.

There is a simpler account to exclude first. Suppose that there is one mechanism, and that the knockout
weakens it and pushes the probe toward “wrong”, in the same way for every sample. The samples that
cross the threshold are then mostly those that the probe first called right. They will have moved the
furthest and be the more accurate, with no second pathway anywhere. We write that account as an
equation, and compare the charts that it predicts with those that we measure.

#if reported != () [
  #see(lead, "finding") shows the comparison. @method gives the method, and @results the results. The
  appendices have the predictions that we registered, and a second experiment that the same pipeline
  implements.
  #floating(chart(lead, "finding"), [
    Left: the change ΔP in the probe's probability under the knockout, by layer. Points are observed, and
    lines are predicted by one mechanism. The lower curves are Q-Anchored, and the dashed ones A-Anchored.
    Right: how much more accurate the Q-Anchored answers are, and the excess over the prediction, for
    #says.models-of(lead). “Our records” are the measurements, and the other bars are the simulated worlds of #see(lead, "planted").
  ], tag(lead, "finding"), placement: bottom)
]

= Method <method>
#if lead != none { include "method.typ" }

= Results <results>

#if reported == () [
  No run on the benchmarks is finished. Its findings appear here after `make reproduce PROFILE=study`.
]
#for profile in reported { results.studied(profile) }
#if differing != () [
  The runs have different settings:
  #differing.map(((key, values)) => [#raw(key) is #listed(values.pairs().map(
    ((profile, value)) => [#raw(repr(value)) in #raw(profile)]
  ))]).join("; ").
]

#mechanism.definition
#for profile in reported {
  mechanism.predicts(profile)
  mechanism.can-fail(profile)
  mechanism.misses(profile)
  results.answer-alone(profile)
  results.published-claims(profile)
}
#larger.section

= Limits

*Models.* A result speaks only of the model that it names.
#if not-run != () [We had no weights of #not-run.join(", ", last: " or ").]
Small models may not behave as large ones do, and a second pathway could appear with scale.

*Method.* We had the abstract, fragments and summaries of the published paper and none of its code,
and we know its charts from a model's descriptions of them. Of the other works cited we read an
abstract, a summary or the authors' repository page. A claim that fails here fails under our
choices. Where a benchmark names no subject, a rule picks the exact tokens, and sometimes cuts a name.
In a short question the exact knockout hides more tokens than the random one.

*Labels.* The grader errs, and its false matches weigh most where a model is rarely right. Our prompts
are model-written. HotpotQA's yes-or-no questions are kept, so some of its right answers are guesses.

*Inference.* We chose the one-mechanism model after seeing the records of SmolLM2, so on those it is
a lead that new data must confirm. #if has-scale [Our new data come from one model, on the same benchmarks.] A good fit does not prove that there is one mechanism, and a poor fit
could come from one mechanism that is not linear. The planted worlds are only a few of those with two
pathways. All intervals take samples as independent, even those that share a subject.

= Conclusion

#for profile in reported [#mechanism.conclusion(profile, larger.in-brief) #parbreak()]
Groups that are defined by a flip can differ with no second pathway behind them. A claim of two
pathways should therefore be set against what one mechanism predicts, with a test that is known to
tell the two apart.

#place.flush()
#heading(numbering: none)[References]
#references

#counter(heading).update(0)
#set heading(numbering: "A", supplement: [Appendix])
#include "appendix.typ"
