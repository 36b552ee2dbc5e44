#import "data.typ": *
#import "format.typ": *
#import "references.typ": *
#import "findings.typ": headline, main-finding, second-source
#import "results.typ": as-published, known-results, predicted, studied, what-it-reads
#import "published.typ": beside-published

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
  the answer alone. They knock out attention to the question, and find that the answers whose verdict
  flips, the Q-Anchored ones, are far more accurate. We repeat their experiment, with predictions that
  we fixed before the run.
  #for profile in reported { headline(profile) }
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
rest of the text and ask the probe again. Samples whose verdict flips are called _Q-Anchored_, and the
others _A-Anchored_. In Llama and Mistral models the two groups differ in accuracy, in how well known
their subjects are and in their response to other edits, and a detector with one expert for each group
beats a single probe.

There is a simpler account to exclude first. Suppose that there is one mechanism, and that hiding the
question pushes the probe toward “wrong” for every sample. The samples that cross the threshold are then
the ones that the probe first called right. They will be more accurate, and concern better-known
subjects, with no second pathway anywhere. That account can be tested: take the push away, and the gap
in accuracy should go with it.

#for profile in reported.slice(0, calc.min(1, reported.len())) [
  #see(profile, "finding") shows that test, and how much the probe can tell as the question is taken from it.
  @method gives the method, @results the results, and @safety a second experiment that the same pipeline implements.
]
#for profile in reported {
  figure-at(chart(profile, "finding"), [
    Left: the gap in accuracy between the groups as published, and after the knockout's mean shift is
    taken from the probe's logits. Right: the same probe's AUC as more of the question is hidden. A thin
    line is one model on one benchmark, the bars are the pooled 95% intervals, and the dotted lines mark no gap and chance.
  ], tag(profile, "finding"))
}

= Method <method>
#if lead != none { include "method.typ" }

= Results <results>

#if reported == () [
  No run on the benchmarks is finished. Its findings appear here after `make reproduce PROFILE=study`.
]
#for profile in reported { studied(profile) }
#if differing != () [
  The runs have different settings:
  #differing.map(((key, values)) => [#raw(key) is #listed(values.pairs().map(
    ((profile, value)) => [#raw(repr(value)) in #raw(profile)]
  ))]).join("; ").
]

#for profile in reported { as-published(profile) }
#beside-published
#for profile in reported { what-it-reads(profile) }
#known-results
#for profile in reported { predicted(profile) }

#place.flush()
= Limits

*Models.* A result speaks only of the model that it names.
#if not-run != () [We had no weights of #not-run.join(", ", last: " or ").]
Small models may not behave as large ones do, and a second pathway could appear with scale. The base
models that test our predictions share their pretraining and their questions with the instruct models
that suggested them, so this is a close replication.

*Method.* We had the abstract, fragments and summaries of the published paper and none of its code,
and we know its charts from a model's descriptions of them. Of the other works cited we read an
abstract, a summary or the authors' repository page. A claim that fails here fails under our
choices. Where a benchmark names no subject, a rule picks the exact tokens, and sometimes cuts a name.
In a short question the exact knockout hides more tokens than the random one.

*Labels.* The grader errs, and its false matches weigh most where a model is rarely right. Our prompts
are model-written. HotpotQA's yes-or-no questions are kept, so some of its right answers are guesses.

*Inference.* Re-centring shows where a gap comes from, and cannot count pathways. An answer can also tell by its
kind alone: if a model is more often right about countries than about people, a probe needs no question to
beat chance. That is a second source, but it need not be knowledge of what is true. The known transformer is
tiny, and its second source is plain. All intervals take samples as independent, even those that share a subject.

= Conclusion

#for profile in reported [#main-finding(profile) #second-source(findings(profile)) #parbreak()]
Groups that are defined by a flip can differ with no second pathway behind them. A claim of two
pathways should come with what the probe can tell without the question, and with a test that a model
with one source would fail.

#heading(numbering: none)[References]
#references

#counter(heading).update(0)
#set heading(numbering: "A", supplement: [Appendix])
#include "appendix.typ"
