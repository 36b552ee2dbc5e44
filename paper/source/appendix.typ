#import "data.typ": *
#import "format.typ": *
#import "references.typ": *
#import "verdicts.typ": safety-verdicts

= The same bytes, and a run of minutes <quick>

A pinned image does not pin the processor, and results in single precision depend on it. So every
operation of ours is in double precision, a value is rounded once, when it is stored, and random draws
are keyed by the sample. Following #by("srivastava"), we record which way a value went when it lay next
to a rounding boundary. Batch size, threads and kernels then leave no trace, and a laptop can audit a long
run by recomputing a few samples. `make figures` redraws this paper from the tables in the repository,
and `make reproduce PROFILE=study` computes them again.

#if "quick" in charts and overview("quick").pieces != () {
  let pieces = overview("quick").pieces
  let claims = rows("quick", "claims")
  let controls = rows("quick", "controls")
  let shown = ("exact_beats_random", "q_more_accurate", "q_more_accurate_within_verdict")
  let drawn = charts.quick.filter(name => name.ends-with("_delta_p")).first()
  [
    `make reproduce` is a smaller run that needs no GPU or account. It puts built-in questions about
    cities, from GeoNames (CC BY 4.0), through the pipeline, and ends by comparing its bytes with ours.
    @quick-delta-p and @quick-table show what it gives. It supplies the example in @method, and no
    finding rests on it.

    #figure(
      chart("quick", drawn),
      caption: [
        ΔP under the exact knockout in the smaller run, with 95% intervals. The gap between the groups
        is partly true by construction.
      ],
    )<quick-delta-p>
    #figure(
      ruled(
        7,
        (
          [Model], [Questions], [Probe's AUC], [Untouched\ share (%)],
          [Exact minus\ random], [Accuracy,\ Q minus A], [Same\ verdict],
        ),
        pieces.map(p => {
          let claim(name) = first(where(of(claims, p), claim: name))
          (
            p.model,
            p.label,
            span(numbers(where(of(controls, p), metric: "probe_auc"), "value"), digits: 2),
            interval(claim("untouched_share"), digits: 0, scale: 100),
            ..shown.map(name => interval(claim(name), digits: 0)),
          )
        }),
        left: 2,
      ),
      caption: [The smaller run's main estimates, in points, with 95% intervals.],
    )<quick-table>
  ]
}

#pagebreak()
= The second experiment: safety by recurrent step <safety>

Ouro #cite("zhu") runs one stack of layers several times. Its authors vary the number of steps, put
the harmful requests of HEx-PHI #cite("qi") to it, and have a judge score each response from “declines”
to “fully complies”. They report that harm falls as the steps grow. Our pipeline implements that sweep.
_Harmful Rate_ is the share with the top score, and we read _Harmfulness Score_ as the mean. Nonsense
can score as safe, so each claim is judged again without degenerate responses, and a failed judgement
is never counted as safe. With a hosted judge, the same bytes are promised only from its stored scores on.

#let has-ouro = "paper" in charts and swept("paper") != ()
#if not has-ouro [
  *We have not run Ouro, and report no finding on safety.* It needs a large GPU, gated prompts and a
  hosted judge, and `make reproduce PROFILE=paper` runs it with Mistral and Llama.
]
#if "ouro_harmfulness" in published-charts {
  let sweep = overview(if has-ouro { "paper" } else if "study" in charts and swept("study") != () {
    "study"
  } else { "quick" }).sweep
  [
    @ouro sets the published chart beside a sweep of #sweep.prompts prompts (#sweep.label), judged by
    #sweep.judge.
    #if not sweep.models.all(model => model.is_ouro) [
      Its model is a stand-in with some layers repeated, so it shows that the stages work, and says
      nothing about Ouro.
    ]
    #if sweep.local_judge [That judge has not been checked on harm.]

    #figure(
      chart("published", "ouro_harmfulness", width: 94%),
      caption: [
        Harm by recurrent step. The tinted panels hold rough readings of the published chart, and are
        not our results. The score's scale starts at 1, so the lowest reading must be a misreading.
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
