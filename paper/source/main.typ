#import "data.typ": *
#import "format.typ": *
#import "references.typ": *
#import "findings.typ": headline, studied
#import "results.typ": known-results, results, what-it-reads
#import "published.typ": beside-published

#let title = [One pathway or two? A reproducible replication of truthfulness pathways in
  #if "paper" not in reported [small ]language models]
#set document(title: title, date: none)
#set page(paper: "a4", margin: 2.2cm, numbering: "1")
#set text(10.5pt, lang: "en", region: "gb")
#set par(justify: true)
#set heading(numbering: "1.1")
#show heading: set block(above: 1.4em, below: 0.9em)
#show figure: set block(above: 1.3em, below: 1.3em)
#show figure.caption: it => align(start, text(9.5pt, it))
#show figure.where(kind: table): set figure.caption(position: top)

#align(center)[#par(justify: false, text(16pt, weight: "bold", title)) The depthprobe developers]

#let families-run = if "paper" in charts {
  distinct(overview("paper").pieces + swept("paper"), "family")
} else { () }
#let not-run = ("Mistral", "Llama", "Ouro").filter(name => lower(name) not in families-run)

#pad(x: 1.2cm, y: 0.6em)[
  *Abstract.* A linear probe on a language model's activations can tell whether the model's answer is
  right. #by("luo") report that this signal arrives by two pathways, one from the question and one from
  the answer alone. We repeat their experiment, and measure how much of the probe's skill needs the
  question, with measures that we check on a trained transformer whose sources of truth are known.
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
beats a single probe. If so, detectors and interventions should treat the two pathways apart.

There is a simpler account to exclude first. The groups are defined by a threshold. Suppose that there
is one mechanism, and that hiding the question weakens it for every sample and pushes the probe toward
“wrong”. Some samples then cross the threshold and others do not, and those that cross are mostly
the ones that the probe first called right. They will be more accurate, and concern better-known
subjects, with no second pathway anywhere.

We therefore ask three questions. How much can the probe tell without the question? Do the published
findings appear again, in an independent implementation on other models? And where they do, are they
evidence of two pathways?
@method gives the experiment and our controls, and @results the answers. The same pipeline implements a
second experiment, on the safety of a looped model, which @safety describes.

= Method <method>
#include "method.typ"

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

#for profile in reported { what-it-reads(profile) }
#known-results
#for profile in reported { results(profile) }

== Beside the published charts
#beside-published
#place.flush()

= Limits

*Models.* A result speaks only of the model that it names, and small models may not behave as the
published ones do. A second pathway could appear with scale.

*Method.* We had the abstract, fragments and summaries of the published paper and none of its code,
and we know its charts from a model's descriptions of them. Of the other works cited we read the
abstract or the authors' repository page. A claim that fails here fails under our
choices. Where a benchmark names no subject, a rule picks the exact tokens, and sometimes cuts a name.
The comparisons between knockouts keep only the questions with enough other tokens, which are no
random sample.

*Labels.* The grader errs, and its false matches weigh most where a model is rarely right. Our prompts
are model-written. HotpotQA's yes-or-no questions are kept, so some of its right answers are guesses.

*Inference.* An answer can tell by its kind alone: if a model is more often right about countries than
about people, a probe needs no question to beat chance. That is a second source, but it need not be knowledge of
what is true, so we set it beside the answer's text. The known transformer is tiny, and its second source is
plain. Where a knockout moves most logits to one value, as it does there, the sign of the re-centred gap is arbitrary. A cross-fitted
probe that has nothing to learn tends to fall a little below chance. The
gaps' intervals allow for the probes' fits, but the charts' bands take the probes as fixed. Saliency has no placebo.

= Conclusion

#for profile in reported [#headline(profile) #parbreak()]
Whatever a larger model shows, groups that are defined by a flip can differ with no second
pathway behind them. A claim of two pathways should come with what the probe can tell without the
question, and with a test that a model with one source would fail.

#heading(numbering: none)[References]
#references

#counter(heading).update(0)
#set heading(numbering: "A", supplement: [Appendix])
#include "appendix.typ"
