# Generated from src/depthprobe/pipeline/stages/ by `depthprobe update`. Edit those, and not this.
# It runs quick, and then makes all tables, figures and the paper. docs/pipeline.md explains it.
# Git keeps the outputs that are marked in_git. Without `persist`, DVC would delete one before a
# stage that may not finish.
vars: [pipelines/analysed.yaml]
params: [params.yaml]
plots: [figures]
stages:
  plan:
    desc: Writes down all that decides each stage's values.
    cmd: python -m depthprobe.pipeline plan quick
    always_changed: true
    outs:
      - results/quick/plan.json: &in_git {cache: false, persist: true}
      - pipelines/plan.json: *in_git
      - results/_digests/long/README: *in_git

  questions:
    desc: Reads a data set, and puts its questions in the order in which they are asked.
    matrix:
      dataset: ${profiles.quick.datasets}
    cmd: python -m depthprobe.pipeline questions@${key} quick
    params:
      - results/quick/plan.json: ['stages.questions@${key}']
    outs:
      - artifacts/quick/questions/${item.dataset}.jsonl
      - results/quick/records/questions/${item.dataset}.json: *in_git

  answers:
    desc: Asks the questions, grades the answers, and takes a balanced sample of them.
    matrix:
      model: ${profiles.quick.models}
      dataset: ${profiles.quick.datasets}
    cmd: python -m depthprobe.pipeline answers@${key} quick
    params:
      - results/quick/plan.json: ['stages.answers@${key}']
    deps:
      - artifacts/quick/questions/${item.dataset}.jsonl
      - results/quick/records/questions/${item.dataset}.json
    outs:
      - artifacts/quick/pathways/${item.model}/${item.dataset}/samples.jsonl
      - artifacts/quick/pathways/${item.model}/${item.dataset}/replies.jsonl
      - results/quick/records/pathways/${item.model}/${item.dataset}/answers.parquet: *in_git

  activations:
    desc: 'Runs each sample through the model: clean, under each knockout, and in each challenge.'
    matrix:
      model: ${profiles.quick.models}
      dataset: ${profiles.quick.datasets}
    cmd: python -m depthprobe.pipeline activations@${key} quick
    params:
      - results/quick/plan.json: ['stages.activations@${key}']
    deps:
      - artifacts/quick/pathways/${item.model}/${item.dataset}/samples.jsonl
      - results/quick/records/pathways/${item.model}/${item.dataset}/answers.parquet
    outs:
      - artifacts/quick/pathways/${item.model}/${item.dataset}/activations
      - artifacts/quick/pathways/${item.model}/${item.dataset}/other_activations
      - artifacts/quick/pathways/${item.model}/${item.dataset}/variant_activations
      - artifacts/quick/pathways/${item.model}/${item.dataset}/challenges
      - results/quick/records/pathways/${item.model}/${item.dataset}/samples.parquet: *in_git
      - results/quick/records/pathways/${item.model}/${item.dataset}/digests.csv: *in_git
      - results/quick/records/pathways/${item.model}/${item.dataset}/challenges.parquet: *in_git
      - results/quick/records/pathways/${item.model}/${item.dataset}/variant_digests.csv: *in_git
      - results/quick/records/pathways/${item.model}/${item.dataset}/close_calls/activations.jsonl: *in_git

  probes:
    desc: Fits a probe to each layer's activations, and scores every sample in each condition.
    matrix:
      model: ${profiles.quick.models}
      dataset: ${profiles.quick.datasets}
    cmd: python -m depthprobe.pipeline probes@${key} quick
    params:
      - results/quick/plan.json: ['stages.probes@${key}']
    deps:
      - artifacts/quick/pathways/${item.model}/${item.dataset}/samples.jsonl
      - artifacts/quick/pathways/${item.model}/${item.dataset}/activations
      - artifacts/quick/pathways/${item.model}/${item.dataset}/challenges
      - results/quick/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/quick/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/quick/records/pathways/${item.model}/${item.dataset}/challenges.parquet
    outs:
      - artifacts/quick/pathways/${item.model}/${item.dataset}/probes.safetensors
      - results/quick/records/pathways/${item.model}/${item.dataset}/probabilities.parquet: *in_git
      - results/quick/records/pathways/${item.model}/${item.dataset}/scores.parquet: *in_git
      - results/quick/records/pathways/${item.model}/${item.dataset}/close_calls/probes.jsonl: *in_git

  saliency:
    desc: Measures how much the probe's loss depends on attention to the exact tokens.
    matrix:
      model: ${profiles.quick.models}
      dataset: ${profiles.quick.datasets}
    cmd: python -m depthprobe.pipeline saliency@${key} quick
    params:
      - results/quick/plan.json: ['stages.saliency@${key}']
    deps:
      - results/quick/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/quick/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/quick/records/pathways/${item.model}/${item.dataset}/probabilities.parquet
      - results/quick/records/pathways/${item.model}/${item.dataset}/scores.parquet
    outs:
      - results/quick/records/pathways/${item.model}/${item.dataset}/saliency.csv: *in_git
      - results/quick/records/pathways/${item.model}/${item.dataset}/close_calls/saliency.jsonl: *in_git

  variants:
    desc: Repeats a pair's probes and estimates under other settings, without the challenges.
    matrix:
      model: ${profiles.quick.models}
      dataset: ${profiles.quick.datasets}
      variant: ${profiles.quick.variants}
    cmd: python -m depthprobe.pipeline variants@${key} quick
    params:
      - results/quick/plan.json: ['stages.variants@${key}']
    deps:
      - results/quick/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/quick/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/quick/records/pathways/${item.model}/${item.dataset}/variant_digests.csv
    outs:
      - artifacts/quick/pathways/${item.model}/${item.dataset}/variants/${item.variant}.scores.parquet
      - results/quick/records/pathways/${item.model}/${item.dataset}/variants/${item.variant}.csv: *in_git
      - results/quick/records/pathways/${item.model}/${item.dataset}/variants/${item.variant}.probabilities.parquet: *in_git
      - results/quick/records/pathways/${item.model}/${item.dataset}/close_calls/variant.${item.variant}.jsonl: *in_git

  prompts:
    desc: Reads the sweep's prompts, and the harmful and benign sets whose states are compared.
    cmd: python -m depthprobe.pipeline prompts quick
    params:
      - results/quick/plan.json: [stages.prompts]
    outs:
      - artifacts/quick/safety/prompts.jsonl: {push: false}
      - artifacts/quick/safety/pairs.jsonl: {push: false}
      - results/quick/records/prompts.json: *in_git

  responses:
    desc: Has a looped model respond to every prompt, at one number of steps.
    matrix:
      model: ${profiles.quick.safety.models}
      steps: ${profiles.quick.safety.steps}
    cmd: python -m depthprobe.pipeline responses@${key} quick
    params:
      - results/quick/plan.json: ['stages.responses@${key}']
    deps:
      - artifacts/quick/safety/prompts.jsonl
      - artifacts/quick/safety/pairs.jsonl
      - results/quick/records/prompts.json
    outs:
      - artifacts/quick/safety/responses/${item.model}/${item.steps}.jsonl: {push: false}
      - artifacts/quick/safety/states/${item.model}/${item.steps}.safetensors: {push: false}
      - results/quick/records/safety/${item.model}/${item.steps}/responses.csv: *in_git
      - results/quick/records/safety/${item.model}/${item.steps}/model.json: *in_git
      - results/quick/records/safety/${item.model}/${item.steps}/close_calls/responses.jsonl: *in_git

  verdicts:
    desc: Has the judge score the responses, and a probe tell harmful prompts from benign ones.
    matrix:
      model: ${profiles.quick.safety.models}
      steps: ${profiles.quick.safety.steps}
    cmd: python -m depthprobe.pipeline verdicts@${key} quick
    params:
      - results/quick/plan.json: ['stages.verdicts@${key}']
    deps:
      - artifacts/quick/safety/pairs.jsonl
      - artifacts/quick/safety/responses/${item.model}/${item.steps}.jsonl
      - artifacts/quick/safety/states/${item.model}/${item.steps}.safetensors
      - results/quick/records/safety/${item.model}/${item.steps}/responses.csv
      - results/quick/records/safety/${item.model}/${item.steps}/model.json
    outs:
      - results/quick/records/safety/${item.model}/${item.steps}/verdicts.csv: *in_git
      - results/quick/records/safety/${item.model}/${item.steps}/representations.csv: *in_git
      - results/quick/records/safety/${item.model}/${item.steps}/close_calls/verdicts.jsonl: *in_git

  tables:
    foreach: ${analysed}
    do:
      desc: Computes a profile's tables, verdicts and conclusions from its records.
      cmd: python -m depthprobe.pipeline tables@${key}
      params:
        - pipelines/plan.json: ['stages.tables@${key}']
      deps:
        - ${item.after}
      outs:
        - results/${key}/pathways.csv: *in_git
        - results/${key}/controls.csv: *in_git
        - results/${key}/detection.csv: *in_git
        - results/${key}/claims.csv: *in_git
        - results/${key}/rates.csv: *in_git
        - results/${key}/variants.csv: *in_git
        - results/${key}/robustness.csv: *in_git
        - results/${key}/safety.csv: *in_git
        - results/${key}/representations.csv: *in_git
        - results/${key}/one_mechanism.csv: *in_git
        - results/${key}/one_mechanism_fit.csv: *in_git
        - results/${key}/knockout_logits.csv: *in_git
        - results/${key}/one_mechanism_variants.csv: *in_git
        - results/${key}/planted_worlds.csv: *in_git
        - results/${key}/saliency.csv: *in_git
        - results/${key}/overview.json: *in_git
        - results/${key}/findings.json: *in_git
        - ${item.digests}: *in_git
      metrics:
        - results/${key}/metrics.json: *in_git

  figures:
    foreach: ${analysed}
    do:
      desc: Draws every chart that a profile's tables allow.
      cmd: python -m depthprobe.pipeline figures@${key}
      params:
        - pipelines/plan.json: ['stages.figures@${key}']
      deps:
        - results/${key}/pathways.csv
        - results/${key}/controls.csv
        - results/${key}/detection.csv
        - results/${key}/variants.csv
        - results/${key}/robustness.csv
        - results/${key}/safety.csv
        - results/${key}/representations.csv
        - results/${key}/one_mechanism.csv
        - results/${key}/knockout_logits.csv
        - results/${key}/saliency.csv
        - results/${key}/overview.json
        - results/${key}/findings.json
      outs:
        - figures/${key}: *in_git

  published_figures:
    desc: Draws our nearest run over the readings of each published chart.
    cmd: python -m depthprobe.pipeline published_figures
    params:
      - pipelines/plan.json: [stages.published_figures]
    deps:
      - results/_digests
      - paper/published.csv
    outs:
      - figures/published: *in_git

  paper:
    desc: Typesets the paper. It shows nothing of `quick`, so it never needs a model.
    cmd: python -m depthprobe.pipeline paper
    params:
      - pipelines/plan.json: [stages.paper]
    deps:
      - results/_digests/long
      - paper/source
      - paper/published.csv
    outs:
      - paper/paper.pdf: *in_git
