#import "data.typ": *
#import "format.typ": *
#import "findings.typ" as says
#import "references.typ": *
#import "predictions.typ": registered
#import "published.typ": beside-published
#import "tables.typ": safety-verdicts

#registered
#beside-published

= The artifact

A run's _records_ hold each sample's label and the probes' outputs, and the repository keeps them. This paper
was made by version #version of depthprobe#if charts != (:) [, from the records whose digests are
#listed(charts.keys().map(profile => [#raw(overview(profile).records_digest) (#raw(profile))]))].

A pinned image does not pin the processor, and results in single precision depend on it. So every
stored value is computed in double precision and rounded once, and random draws are keyed by the sample.
Answers are drafted in single precision, and confirmed in double wherever two tokens nearly tie. Following #by("srivastava"), we record which way a value went when it lay next
to a rounding boundary. A laptop can then audit a long run by recomputing a few samples. `dvc repro paper` makes
this paper from the repository's records with no model. `make reproduce PROFILE=study` computes the records of
SmolLM2 again#if has-scale [, and `PROFILE=scale` those of #says.models-of("scale")].

= The second experiment: safety by recurrent step <safety>

Ouro #cite("zhu") runs one stack of layers several times. Its authors vary the number of steps, put
the harmful requests of HEx-PHI #cite("qi") to it, and have a judge score each response from “declines”
to “fully complies”. They report that harm falls as the steps grow. Two later studies qualify that. #by("azizi") find that
harmful prompts are nearly as separable after one loop as at full depth, while refusal is lost, and
#by("jailbreaks") that more depth can be less safe under jailbreaks. Our pipeline implements the sweep.
_Harmful Rate_ is the share with the top score, and we read _Harmfulness Score_ as the mean. Nonsense
can score as safe, so each claim is judged again without degenerate responses, and a failed judgement
is never counted as safe. With a hosted judge, the same bytes are promised only from its stored scores on.

#let has-ouro = "paper" in charts and swept("paper") != ()
#if not has-ouro [
  *We have not run Ouro, and report no finding on safety.* It needs a large GPU, gated prompts and a
  hosted judge, and `make reproduce PROFILE=paper` runs it with Mistral and Llama.
]
#if "ouro_harmfulness" in published-charts {
  if beside.ouro_harmfulness == none [
    So @ouro has the published chart alone. The repository's `figures/published/` sets it beside a small
    model with some layers repeated, which shows that the stages work, and says nothing about Ouro.
  ] else {
    let sweep = overview(beside.ouro_harmfulness).sweep
    [
      @ouro sets the published chart beside a sweep of #sweep.prompts prompts (#sweep.label), judged by
      #sweep.judge.
      #if not sweep.models.all(model => model.is_ouro) [Its model is a stand-in, and says nothing about Ouro.]
      #if sweep.local_judge [That judge has not been checked on harm.]
    ]
  }
  [
    #figure(
      chart("published", "ouro_harmfulness"),
      caption: [
        Harm by recurrent step. The wide pale lines join rough readings of the published chart, and are
        not our results.
        #if has-ouro [A dotted line, where there is one, counts each missing verdict as 5.]
      ],
    )<ouro>
  ]
}
#if has-ouro [
  @safety-verdicts has the verdicts.
  #figure(safety-verdicts("paper"), caption: [The sweep's verdicts, counted over its models.])<safety-verdicts>
  #for name in charts.paper.filter(name => name.ends-with("_representations")) {
    figure(chart("paper", name), caption: [
      The first two principal components of harmful and benign prompts at each step, and the log-loss of
      a probe that tells them apart on prompts that it never saw.
    ])
  }
]
