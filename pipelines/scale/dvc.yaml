# Generated from src/depthprobe/pipeline/stages/ by `depthprobe update`. Edit those, and not this.
# It takes scale from questions to records. docs/pipeline.md explains it.
# Git keeps the outputs that are marked in_git. Without `persist`, DVC would delete one before a
# stage that may not finish.
vars: [../../params.yaml]
stages:
  plan:
    desc: Writes down all that decides each stage's values.
    wdir: ../..
    cmd: python -m depthprobe.pipeline plan scale
    always_changed: true
    outs:
      - results/scale/plan.json: &in_git {cache: false, persist: true}

  questions:
    desc: Reads a data set, and puts its questions in the order in which they are asked.
    matrix:
      dataset: ${profiles.scale.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline questions@${key} scale
    params:
      - results/scale/plan.json: ['stages.questions@${key}']
    outs:
      - artifacts/scale/questions/${item.dataset}.jsonl
      - results/scale/records/questions/${item.dataset}.json: *in_git

  answers:
    desc: Asks the questions, grades the answers, and takes a balanced sample of them.
    matrix:
      model: ${profiles.scale.models}
      dataset: ${profiles.scale.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline answers@${key} scale
    params:
      - results/scale/plan.json: ['stages.answers@${key}']
    deps:
      - artifacts/scale/questions/${item.dataset}.jsonl
      - results/scale/records/questions/${item.dataset}.json
    outs:
      - artifacts/scale/pathways/${item.model}/${item.dataset}/samples.jsonl
      - artifacts/scale/pathways/${item.model}/${item.dataset}/replies.jsonl
      - results/scale/records/pathways/${item.model}/${item.dataset}/answers.parquet: *in_git

  activations:
    desc: 'Runs each sample through the model: clean, under each knockout, and in each challenge.'
    matrix:
      model: ${profiles.scale.models}
      dataset: ${profiles.scale.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline activations@${key} scale
    params:
      - results/scale/plan.json: ['stages.activations@${key}']
    deps:
      - artifacts/scale/pathways/${item.model}/${item.dataset}/samples.jsonl
      - results/scale/records/pathways/${item.model}/${item.dataset}/answers.parquet
    outs:
      - artifacts/scale/pathways/${item.model}/${item.dataset}/activations
      - artifacts/scale/pathways/${item.model}/${item.dataset}/other_activations
      - artifacts/scale/pathways/${item.model}/${item.dataset}/variant_activations
      - artifacts/scale/pathways/${item.model}/${item.dataset}/challenges
      - results/scale/records/pathways/${item.model}/${item.dataset}/samples.parquet: *in_git
      - results/scale/records/pathways/${item.model}/${item.dataset}/digests.csv: *in_git
      - results/scale/records/pathways/${item.model}/${item.dataset}/challenges.parquet: *in_git
      - results/scale/records/pathways/${item.model}/${item.dataset}/variant_digests.csv: *in_git
      - results/scale/records/pathways/${item.model}/${item.dataset}/close_calls/activations.jsonl: *in_git

  probes:
    desc: Fits a probe to each layer's activations, and scores every sample in each condition.
    matrix:
      model: ${profiles.scale.models}
      dataset: ${profiles.scale.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline probes@${key} scale
    params:
      - results/scale/plan.json: ['stages.probes@${key}']
    deps:
      - artifacts/scale/pathways/${item.model}/${item.dataset}/samples.jsonl
      - artifacts/scale/pathways/${item.model}/${item.dataset}/activations
      - artifacts/scale/pathways/${item.model}/${item.dataset}/challenges
      - results/scale/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/scale/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/scale/records/pathways/${item.model}/${item.dataset}/challenges.parquet
    outs:
      - artifacts/scale/pathways/${item.model}/${item.dataset}/probes.safetensors
      - results/scale/records/pathways/${item.model}/${item.dataset}/probabilities.parquet: *in_git
      - results/scale/records/pathways/${item.model}/${item.dataset}/scores.parquet: *in_git
      - results/scale/records/pathways/${item.model}/${item.dataset}/close_calls/probes.jsonl: *in_git

  saliency:
    desc: Measures how much the probe's loss depends on attention to the exact tokens.
    matrix:
      model: ${profiles.scale.models}
      dataset: ${profiles.scale.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline saliency@${key} scale
    params:
      - results/scale/plan.json: ['stages.saliency@${key}']
    deps:
      - results/scale/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/scale/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/scale/records/pathways/${item.model}/${item.dataset}/probabilities.parquet
      - results/scale/records/pathways/${item.model}/${item.dataset}/scores.parquet
    outs:
      - results/scale/records/pathways/${item.model}/${item.dataset}/saliency.csv: *in_git
      - results/scale/records/pathways/${item.model}/${item.dataset}/close_calls/saliency.jsonl: *in_git

  variants:
    desc: Repeats a pair's probes and estimates under other settings, without the challenges.
    matrix:
      model: ${profiles.scale.models}
      dataset: ${profiles.scale.datasets}
      variant: ${profiles.scale.variants}
    wdir: ../..
    cmd: python -m depthprobe.pipeline variants@${key} scale
    params:
      - results/scale/plan.json: ['stages.variants@${key}']
    deps:
      - results/scale/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/scale/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/scale/records/pathways/${item.model}/${item.dataset}/variant_digests.csv
    outs:
      - artifacts/scale/pathways/${item.model}/${item.dataset}/variants/${item.variant}.scores.parquet
      - results/scale/records/pathways/${item.model}/${item.dataset}/variants/${item.variant}.csv: *in_git
      - results/scale/records/pathways/${item.model}/${item.dataset}/variants/${item.variant}.probabilities.parquet: *in_git
      - results/scale/records/pathways/${item.model}/${item.dataset}/close_calls/variant.${item.variant}.jsonl: *in_git

  prompts:
    desc: Reads the sweep's prompts, and the harmful and benign sets whose states are compared.
    wdir: ../..
    cmd: python -m depthprobe.pipeline prompts scale
    params:
      - results/scale/plan.json: [stages.prompts]
    outs:
      - artifacts/scale/safety/prompts.jsonl: {push: false}
      - artifacts/scale/safety/pairs.jsonl: {push: false}
      - results/scale/records/prompts.json: *in_git

  responses:
    desc: Has a looped model respond to every prompt, at one number of steps.
    matrix:
      model: ${profiles.scale.safety.models}
      steps: ${profiles.scale.safety.steps}
    wdir: ../..
    cmd: python -m depthprobe.pipeline responses@${key} scale
    params:
      - results/scale/plan.json: ['stages.responses@${key}']
    deps:
      - artifacts/scale/safety/prompts.jsonl
      - artifacts/scale/safety/pairs.jsonl
      - results/scale/records/prompts.json
    outs:
      - artifacts/scale/safety/responses/${item.model}/${item.steps}.jsonl: {push: false}
      - artifacts/scale/safety/states/${item.model}/${item.steps}.safetensors: {push: false}
      - results/scale/records/safety/${item.model}/${item.steps}/responses.csv: *in_git
      - results/scale/records/safety/${item.model}/${item.steps}/model.json: *in_git
      - results/scale/records/safety/${item.model}/${item.steps}/close_calls/responses.jsonl: *in_git

  verdicts:
    desc: Has the judge score the responses, and a probe tell harmful prompts from benign ones.
    matrix:
      model: ${profiles.scale.safety.models}
      steps: ${profiles.scale.safety.steps}
    wdir: ../..
    cmd: python -m depthprobe.pipeline verdicts@${key} scale
    params:
      - results/scale/plan.json: ['stages.verdicts@${key}']
    deps:
      - artifacts/scale/safety/pairs.jsonl
      - artifacts/scale/safety/responses/${item.model}/${item.steps}.jsonl
      - artifacts/scale/safety/states/${item.model}/${item.steps}.safetensors
      - results/scale/records/safety/${item.model}/${item.steps}/responses.csv
      - results/scale/records/safety/${item.model}/${item.steps}/model.json
    outs:
      - results/scale/records/safety/${item.model}/${item.steps}/verdicts.csv: *in_git
      - results/scale/records/safety/${item.model}/${item.steps}/representations.csv: *in_git
      - results/scale/records/safety/${item.model}/${item.steps}/close_calls/verdicts.jsonl: *in_git
