# Generated from src/depthprobe/pipeline/stages/ by `depthprobe update`. Edit those, and not this.
# It takes study from questions to records. docs/pipeline.md explains it.
# Git keeps the outputs that are marked in_git. Without `persist`, DVC would delete one before a
# stage that may not finish.
vars: [../../params.yaml]
stages:
  plan:
    desc: Writes down all that decides each stage's values.
    wdir: ../..
    cmd: python -m depthprobe.pipeline plan study
    always_changed: true
    outs:
      - results/study/plan.json: &in_git {cache: false, persist: true}

  questions:
    desc: Reads a data set, and puts its questions in the order in which they are asked.
    matrix:
      dataset: ${profiles.study.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline questions@${key} study
    params:
      - results/study/plan.json: ['stages.questions@${key}']
    outs:
      - artifacts/study/questions/${item.dataset}.jsonl
      - results/study/records/questions/${item.dataset}.json: *in_git

  answers:
    desc: Asks the questions, grades the answers, and takes a balanced sample of them.
    matrix:
      model: ${profiles.study.models}
      dataset: ${profiles.study.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline answers@${key} study
    params:
      - results/study/plan.json: ['stages.answers@${key}']
    deps:
      - artifacts/study/questions/${item.dataset}.jsonl
      - results/study/records/questions/${item.dataset}.json
    outs:
      - artifacts/study/pathways/${item.model}/${item.dataset}/samples.jsonl
      - artifacts/study/pathways/${item.model}/${item.dataset}/replies.jsonl
      - results/study/records/pathways/${item.model}/${item.dataset}/answers.parquet: *in_git

  activations:
    desc: 'Runs each sample through the model: clean, under each knockout, and in each challenge.'
    matrix:
      model: ${profiles.study.models}
      dataset: ${profiles.study.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline activations@${key} study
    params:
      - results/study/plan.json: ['stages.activations@${key}']
    deps:
      - artifacts/study/pathways/${item.model}/${item.dataset}/samples.jsonl
      - results/study/records/pathways/${item.model}/${item.dataset}/answers.parquet
    outs:
      - artifacts/study/pathways/${item.model}/${item.dataset}/activations
      - artifacts/study/pathways/${item.model}/${item.dataset}/other_activations
      - artifacts/study/pathways/${item.model}/${item.dataset}/variant_activations
      - artifacts/study/pathways/${item.model}/${item.dataset}/challenges
      - results/study/records/pathways/${item.model}/${item.dataset}/samples.parquet: *in_git
      - results/study/records/pathways/${item.model}/${item.dataset}/digests.csv: *in_git
      - results/study/records/pathways/${item.model}/${item.dataset}/challenges.parquet: *in_git
      - results/study/records/pathways/${item.model}/${item.dataset}/variant_digests.csv: *in_git
      - results/study/records/pathways/${item.model}/${item.dataset}/close_calls/activations.jsonl: *in_git

  probes:
    desc: Fits a probe to each layer's activations, and scores every sample in each condition.
    matrix:
      model: ${profiles.study.models}
      dataset: ${profiles.study.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline probes@${key} study
    params:
      - results/study/plan.json: ['stages.probes@${key}']
    deps:
      - artifacts/study/pathways/${item.model}/${item.dataset}/samples.jsonl
      - artifacts/study/pathways/${item.model}/${item.dataset}/activations
      - artifacts/study/pathways/${item.model}/${item.dataset}/challenges
      - results/study/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/study/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/study/records/pathways/${item.model}/${item.dataset}/challenges.parquet
    outs:
      - artifacts/study/pathways/${item.model}/${item.dataset}/probes.safetensors
      - results/study/records/pathways/${item.model}/${item.dataset}/probabilities.parquet: *in_git
      - results/study/records/pathways/${item.model}/${item.dataset}/scores.parquet: *in_git
      - results/study/records/pathways/${item.model}/${item.dataset}/close_calls/probes.jsonl: *in_git

  saliency:
    desc: Measures how much the probe's loss depends on attention to the exact tokens.
    matrix:
      model: ${profiles.study.models}
      dataset: ${profiles.study.datasets}
    wdir: ../..
    cmd: python -m depthprobe.pipeline saliency@${key} study
    params:
      - results/study/plan.json: ['stages.saliency@${key}']
    deps:
      - results/study/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/study/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/study/records/pathways/${item.model}/${item.dataset}/probabilities.parquet
      - results/study/records/pathways/${item.model}/${item.dataset}/scores.parquet
    outs:
      - results/study/records/pathways/${item.model}/${item.dataset}/saliency.csv: *in_git
      - results/study/records/pathways/${item.model}/${item.dataset}/close_calls/saliency.jsonl: *in_git

  variants:
    desc: Repeats a pair's probes and estimates under other settings, without the challenges.
    matrix:
      model: ${profiles.study.models}
      dataset: ${profiles.study.datasets}
      variant: ${profiles.study.variants}
    wdir: ../..
    cmd: python -m depthprobe.pipeline variants@${key} study
    params:
      - results/study/plan.json: ['stages.variants@${key}']
    deps:
      - results/study/records/pathways/${item.model}/${item.dataset}/samples.parquet
      - results/study/records/pathways/${item.model}/${item.dataset}/digests.csv
      - results/study/records/pathways/${item.model}/${item.dataset}/variant_digests.csv
    outs:
      - artifacts/study/pathways/${item.model}/${item.dataset}/variants/${item.variant}.scores.parquet
      - results/study/records/pathways/${item.model}/${item.dataset}/variants/${item.variant}.csv: *in_git
      - results/study/records/pathways/${item.model}/${item.dataset}/variants/${item.variant}.probabilities.parquet: *in_git
      - results/study/records/pathways/${item.model}/${item.dataset}/close_calls/variant.${item.variant}.jsonl: *in_git

  prompts:
    desc: Reads the sweep's prompts, and the harmful and benign sets whose states are compared.
    wdir: ../..
    cmd: python -m depthprobe.pipeline prompts study
    params:
      - results/study/plan.json: [stages.prompts]
    outs:
      - artifacts/study/safety/prompts.jsonl: {push: false}
      - artifacts/study/safety/pairs.jsonl: {push: false}
      - results/study/records/prompts.json: *in_git

  responses:
    desc: Has a looped model respond to every prompt, at one number of steps.
    matrix:
      model: ${profiles.study.safety.models}
      steps: ${profiles.study.safety.steps}
    wdir: ../..
    cmd: python -m depthprobe.pipeline responses@${key} study
    params:
      - results/study/plan.json: ['stages.responses@${key}']
    deps:
      - artifacts/study/safety/prompts.jsonl
      - artifacts/study/safety/pairs.jsonl
      - results/study/records/prompts.json
    outs:
      - artifacts/study/safety/responses/${item.model}/${item.steps}.jsonl: {push: false}
      - artifacts/study/safety/states/${item.model}/${item.steps}.safetensors: {push: false}
      - results/study/records/safety/${item.model}/${item.steps}/responses.csv: *in_git
      - results/study/records/safety/${item.model}/${item.steps}/model.json: *in_git
      - results/study/records/safety/${item.model}/${item.steps}/close_calls/responses.jsonl: *in_git

  verdicts:
    desc: Has the judge score the responses, and a probe tell harmful prompts from benign ones.
    matrix:
      model: ${profiles.study.safety.models}
      steps: ${profiles.study.safety.steps}
    wdir: ../..
    cmd: python -m depthprobe.pipeline verdicts@${key} study
    params:
      - results/study/plan.json: ['stages.verdicts@${key}']
    deps:
      - artifacts/study/safety/pairs.jsonl
      - artifacts/study/safety/responses/${item.model}/${item.steps}.jsonl
      - artifacts/study/safety/states/${item.model}/${item.steps}.safetensors
      - results/study/records/safety/${item.model}/${item.steps}/responses.csv
      - results/study/records/safety/${item.model}/${item.steps}/model.json
    outs:
      - results/study/records/safety/${item.model}/${item.steps}/verdicts.csv: *in_git
      - results/study/records/safety/${item.model}/${item.steps}/representations.csv: *in_git
      - results/study/records/safety/${item.model}/${item.steps}/close_calls/verdicts.jsonl: *in_git
