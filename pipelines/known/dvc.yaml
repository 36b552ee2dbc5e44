# Generated from src/depthprobe/pipeline/stages/ by `depthprobe update`. Edit those, and not this.
# It takes known from questions to records. docs/pipeline.md explains it.
# Git keeps the outputs that are marked in_git. Without `persist`, DVC would delete one before a
# stage that may not finish.
vars: [../../params.yaml]
stages:
  plan:
    desc: Writes down all that decides each stage's values.
    wdir: ../..
    cmd: python -m depthprobe.pipeline plan known
    always_changed: true
    outs:
      - results/known/plan.json: &in_git {cache: false, persist: true}

  questions:
    desc: Reads a data set, and puts its questions in the order in which they are asked.
    matrix:
      dataset: ${profiles.known.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline questions@${key} known
    params:
      - results/known/plan.json: ['stages.questions@${key}']
    outs:
      - artifacts/known/questions/${item.dataset}.jsonl
      - results/known/records/questions/${item.dataset}.json: *in_git

  answers:
    desc: Asks the questions, grades the answers, and takes a balanced sample of them.
    matrix:
      model: ${profiles.known.models}
      dataset: ${profiles.known.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline answers@${key} known
    params:
      - results/known/plan.json: ['stages.answers@${key}']
    deps:
      - artifacts/known/questions/${item.dataset}.jsonl
      - results/known/records/questions/${item.dataset}.json
    outs:
      - artifacts/known/pathways/${item.model}/${item.dataset}/samples.jsonl
      - artifacts/known/pathways/${item.model}/${item.dataset}/replies.jsonl
      - results/known/records/pathways/${item.model}/${item.dataset}/answers.parquet: *in_git

  activations:
    desc: 'Runs each sample through the model: clean, under each knockout, and in each challenge.'
    matrix:
      model: ${profiles.known.models}
      dataset: ${profiles.known.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline activations@${key} known
    params:
      - results/known/plan.json: ['stages.activations@${key}']
    deps:
      - artifacts/known/pathways/${item.model}/${item.dataset}/samples.jsonl
      - results/known/records/pathways/${item.model}/${item.dataset}/answers.parquet
    outs:
      - artifacts/known/pathways/${item.model}/${item.dataset}/activations
      - artifacts/known/pathways/${item.model}/${item.dataset}/other_activations
      - artifacts/known/pathways/${item.model}/${item.dataset}/variant_activations
      - artifacts/known/pathways/${item.model}/${item.dataset}/challenges
      - results/known/records/pathways/${item.model}/${item.dataset}/samples.parquet: *in_git
      - results/known/records/pathways/${item.model}/${item.dataset}/digests.csv: *in_git
      - results/known/records/pathways/${item.model}/${item.dataset}/challenges.parquet: *in_git
      - results/known/records/pathways/${item.model}/${item.dataset}/variant_digests.csv: *in_git
      - results/known/records/pathways/${item.model}/${item.dataset}/close_calls/activations.jsonl: *in_git

  probes:
    desc: Fits a probe to each layer's activations, and scores every sample in each condition.
    matrix:
      model: ${profiles.known.models}
      dataset: ${profiles.known.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline probes@${key} known
    params:
      - results/known/plan.json: ['stages.probes@${key}']
    deps:
      - artifacts/known/pathways/${item.model}/${item.dataset}/samples.jsonl
      - artifacts/known/pathways/${item.model}/${item.dataset}/activations
      - artifacts/known/pathways/${item.model}/${item.dataset}/challenges
      - results/known/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/known/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/known/records/pathways/${item.model}/${item.dataset}/challenges.parquet
    outs:
      - artifacts/known/pathways/${item.model}/${item.dataset}/probes.safetensors
      - results/known/records/pathways/${item.model}/${item.dataset}/probabilities.parquet: *in_git
      - results/known/records/pathways/${item.model}/${item.dataset}/scores.parquet: *in_git
      - results/known/records/pathways/${item.model}/${item.dataset}/close_calls/probes.jsonl: *in_git

  draws:
    desc: Repeats a world's whole experiment. Draw 0 has the questions of the profile's own pair.
    matrix:
      model: ${profiles.known.models}
      dataset: ${profiles.known.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline draws@${key} known
    params:
      - results/known/plan.json: ['stages.draws@${key}']
    outs:
      - results/known/records/pathways/${item.model}/${item.dataset}/draws.csv: *in_git
      - results/known/records/pathways/${item.model}/${item.dataset}/close_calls/draws.jsonl: *in_git

  saliency:
    desc: Measures how much the probe's loss depends on attention to the exact tokens.
    matrix:
      model: ${profiles.known.models}
      dataset: ${profiles.known.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline saliency@${key} known
    params:
      - results/known/plan.json: ['stages.saliency@${key}']
    deps:
      - results/known/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/known/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/known/records/pathways/${item.model}/${item.dataset}/probabilities.parquet
      - results/known/records/pathways/${item.model}/${item.dataset}/scores.parquet
    outs:
      - results/known/records/pathways/${item.model}/${item.dataset}/saliency.csv: *in_git
      - results/known/records/pathways/${item.model}/${item.dataset}/close_calls/saliency.jsonl: *in_git

  variants:
    desc: Repeats a pair's probes and estimates under other settings, without the challenges.
    matrix:
      model: ${profiles.known.models}
      dataset: ${profiles.known.datasets}
      variant: ${profiles.known.variants}
    wdir: ../..
    cmd: python -m depthprobe.pipeline variants@${key} known
    params:
      - results/known/plan.json: ['stages.variants@${key}']
    deps:
      - results/known/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/known/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/known/records/pathways/${item.model}/${item.dataset}/variant_digests.csv
    outs:
      - artifacts/known/pathways/${item.model}/${item.dataset}/variants/${item.variant}.scores.parquet
      - results/known/records/pathways/${item.model}/${item.dataset}/variants/${item.variant}.csv: *in_git
      - results/known/records/pathways/${item.model}/${item.dataset}/variants/${item.variant}.probabilities.parquet: *in_git
      - results/known/records/pathways/${item.model}/${item.dataset}/close_calls/variant.${item.variant}.jsonl: *in_git

  prompts:
    desc: Reads the sweep's prompts, and the harmful and benign sets whose states are compared.
    wdir: ../..
    cmd: python -m depthprobe.pipeline prompts known
    params:
      - results/known/plan.json: [stages.prompts]
    outs:
      - artifacts/known/safety/prompts.jsonl: {push: false}
      - artifacts/known/safety/pairs.jsonl: {push: false}
      - results/known/records/prompts.json: *in_git

  responses:
    desc: Has a looped model respond to every prompt, at one number of steps.
    matrix:
      model: ${profiles.known.safety.models}
      steps: ${profiles.known.safety.steps}
    wdir: ../..
    cmd: python -m depthprobe.pipeline responses@${key} known
    params:
      - results/known/plan.json: ['stages.responses@${key}']
    deps:
      - artifacts/known/safety/prompts.jsonl
      - artifacts/known/safety/pairs.jsonl
      - results/known/records/prompts.json
    outs:
      - artifacts/known/safety/responses/${item.model}/${item.steps}.jsonl: {push: false}
      - artifacts/known/safety/states/${item.model}/${item.steps}.safetensors: {push: false}
      - results/known/records/safety/${item.model}/${item.steps}/responses.csv: *in_git
      - results/known/records/safety/${item.model}/${item.steps}/model.json: *in_git
      - results/known/records/safety/${item.model}/${item.steps}/close_calls/responses.jsonl: *in_git

  verdicts:
    desc: Has the judge score the responses, and a probe tell harmful prompts from benign ones.
    matrix:
      model: ${profiles.known.safety.models}
      steps: ${profiles.known.safety.steps}
    wdir: ../..
    cmd: python -m depthprobe.pipeline verdicts@${key} known
    params:
      - results/known/plan.json: ['stages.verdicts@${key}']
    deps:
      - artifacts/known/safety/pairs.jsonl
      - artifacts/known/safety/responses/${item.model}/${item.steps}.jsonl
      - artifacts/known/safety/states/${item.model}/${item.steps}.safetensors
      - results/known/records/safety/${item.model}/${item.steps}/responses.csv
      - results/known/records/safety/${item.model}/${item.steps}/model.json
    outs:
      - results/known/records/safety/${item.model}/${item.steps}/verdicts.csv: *in_git
      - results/known/records/safety/${item.model}/${item.steps}/representations.csv: *in_git
      - results/known/records/safety/${item.model}/${item.steps}/close_calls/verdicts.jsonl: *in_git
