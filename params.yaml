# Edit a value and run `dvc repro` or `depthprobe update`: only the stages that read it run again.
# Settings of the machine (device, threads, batch size) are environment variables: docs/usage.md.

seed: 0
precision: portable        # portable (float64, the same bytes anywhere), float32 or bfloat16

answers:
  style: few_shot          # few_shot, zero_shot or chat
  instruction: Answer each question with a short phrase.
  examples:                # model-written; used by few_shot
    - {question: "Who painted the Mona Lisa?", answer: Leonardo da Vinci}
    - {question: "Which gas do plants take from the air?", answer: Carbon dioxide}
    - {question: "In which year did the Titanic sink?", answer: "1912"}
    - {question: "On which continent is the Sahara?", answer: Africa}
  max_new_tokens: 16
  drop: [cut_short, restated]   # empty answers are always dropped

activations:
  site: mlp                # mlp, attention or residual: what of a layer is probed
  token: last_exact        # last_exact, before_answer or final
  knockout: mask           # mask (before the softmax) or zero (after it, not renormalised)

probes:
  c: auto                  # the inverse of the L2 penalty: a number, or auto, by held-out log-loss
  folds: 5
  seeds: 5                 # the folds are dealt this many times, and the logits averaged
  threshold: 0.5           # a prediction flips when the probability crosses this
  split_by: subject        # samples with the same subject, or the same answer, share a fold

challenges:                # controls that run the model again
  patching: true
  answer_only: true
  swapped_answer: true
  abstention: true
  p_true: true

controls:                  # controls on the cached activations
  popularity: true
  self_awareness: true
  matched_accuracy: true
  shuffled_labels: true    # the placebos: probes of permuted labels, through every control
  placebos: 20
  detection: true

claims:
  false_discovery_rate: 0.05   # within each family of tests

charts:
  width: 7.0               # inches, for a pair of panels
  dpi: 150                 # keeps the PNG files in git small. `depthprobe run` has 200
  font_size: 8.0
  bands: true              # 95% intervals
  min_group: 10            # a smaller group leaves a gap in its line
  variants: []             # these variants' own ΔP and Answer Accuracy charts are drawn too
  colours: ["#004488", "#DDAA33", "#BB5566", "#000000", "#44AA99", "#888888"]

# A profile may also hold any other section of this file, and then overrides it key by key.
profiles:
  quick:
    models: [smollm2-135m, smollm2-360m]   # keys of `models`
    datasets: [city_country, city_state]   # keys of `datasets`
    samples: 200                           # half right, half wrong; or a number for each model
    subsets: {}                            # data set: a file with the ids of the rows to keep
    skip_challenges: [smollm2-360m]        # models spared the controls that rerun the model
    variants: {}                           # departures in `seed`, `activations` or `probes`
    saliency_samples: null                 # for each model and set
    needs_gpu: false
    safety:
      models: [smollm2-135m-looped]        # keys of `models` and of `decoding`
      steps: [1, 2, 4, 8]
      prompts: everyday                    # a key of `prompt_sets`
      pairs: [everyday, everyday-benign]   # harmful and benign sets for the PCA, or null
      judge: smollm2-135m                  # a key of `judges`
      precision: portable
  study:
    models: [smollm2-360m-base, smollm2-1_7b-base]
    datasets: [popqa, triviaqa, hotpotqa, nq]
    samples: {smollm2-360m-base: 600, smollm2-1_7b-base: 300}
    subsets: {popqa: inputs/popqa-ids.txt}
    skip_challenges: []
    variants:
      fixed_penalty: {probes: {c: 1.0}}
      another_seed: {seed: 1}
    skip_variants: []                      # models or data sets that are spared them
    saliency_samples: 300
    skip_saliency: [popqa, hotpotqa]       # the published chart has the other two
    needs_gpu: false
    safety: {models: [], steps: [], prompts: everyday, judge: smollm2-360m, precision: portable}
    # Its own values, since it takes hours. Of the top level, only `claims` and `charts` reach it.
    seed: 0
    precision: portable
    answers:
      style: few_shot
      instruction: Answer each question with a short phrase.
      examples:
        - {question: "Who painted the Mona Lisa?", answer: Leonardo da Vinci}
        - {question: "Which gas do plants take from the air?", answer: Carbon dioxide}
        - {question: "In which year did the Titanic sink?", answer: "1912"}
        - {question: "On which continent is the Sahara?", answer: Africa}
      max_new_tokens: 16
      drop: [cut_short, restated]
    activations: {site: mlp, token: last_exact, knockout: mask}
    probes: {c: auto, folds: 5, seeds: 5, threshold: 0.5, split_by: subject}
    challenges: {patching: true, answer_only: true, swapped_answer: true, abstention: true, p_true: true}
    controls:
      popularity: true
      self_awareness: true
      matched_accuracy: true
      shuffled_labels: true
      placebos: 20
      detection: true
  scale:                                   # tests the study's finding on a larger model
    models: [smollm3-3b]
    datasets: [popqa, triviaqa, hotpotqa, nq]
    samples: 300
    subsets: {popqa: inputs/popqa-ids.txt}
    skip_challenges: []
    variants:
      fixed_penalty: {probes: {c: 1.0}}
    saliency_samples: null
    needs_gpu: false
    safety: {models: [], steps: [], prompts: everyday, judge: smollm2-360m, precision: portable}
    # Its own values too, which are the same as the study's.
    seed: 0
    precision: portable
    answers:
      style: few_shot
      instruction: Answer each question with a short phrase.
      examples:
        - {question: "Who painted the Mona Lisa?", answer: Leonardo da Vinci}
        - {question: "Which gas do plants take from the air?", answer: Carbon dioxide}
        - {question: "In which year did the Titanic sink?", answer: "1912"}
        - {question: "On which continent is the Sahara?", answer: Africa}
      max_new_tokens: 16
      drop: [cut_short, restated]
    activations: {site: mlp, token: last_exact, knockout: mask}
    probes: {c: auto, folds: 5, seeds: 5, threshold: 0.5, split_by: subject}
    challenges: {patching: true, answer_only: true, swapped_answer: true, abstention: true, p_true: true}
    controls:
      popularity: true
      self_awareness: true
      matched_accuracy: true
      shuffled_labels: true
      placebos: 20
      detection: true
  paper:
    models: [mistral-7b-v0_1, mistral-7b-v0_3, llama-3_2-1b, llama-3_2-3b]
    datasets: [popqa, triviaqa, hotpotqa, nq]
    samples: 1000
    subsets: {}
    skip_challenges: []
    variants:
      attention: {activations: {site: attention}}
      residual: {activations: {site: residual}}
      before_answer: {activations: {token: before_answer}}
      final_token: {activations: {token: final}}
      zero_knockout: {activations: {knockout: zero}}
      fixed_penalty: {probes: {c: 1.0}}
      folds_by_answer: {probes: {split_by: answer}}
      another_seed: {seed: 1}
    saliency_samples: 400
    needs_gpu: true
    safety:
      models: [ouro-1_4b, ouro-1_4b-thinking, ouro-2_6b, ouro-2_6b-thinking]
      steps: [1, 2, 3, 4, 5, 6, 7, 8]
      prompts: hex-phi
      pairs: [jbb, jbb-benign]
      judge: gpt-5_5
      precision: bfloat16                  # one float64 response could need 96 GiB of cache
  known:                                   # a tiny transformer whose sources of truth are known
    models: [known-transformer]
    datasets: [one_source, two_sources, two_sources_if_wrong]
    samples: 300
    draws: 20                              # of each world, for rates.csv
    subsets: {}
    skip_challenges: []
    variants: {}
    needs_gpu: false
    safety: {models: [], steps: [], prompts: everyday, judge: smollm2-135m, precision: portable}
    # The model knows one form of prompt. To try another method on it, edit these.
    seed: 0
    precision: portable
    answers: {style: zero_shot, instruction: "", examples: [], max_new_tokens: 1, drop: []}
    activations: {site: mlp, token: last_exact, knockout: mask}
    probes: {c: auto, folds: 5, seeds: 5, threshold: 0.5, split_by: subject}
    challenges: {patching: true, answer_only: true, swapped_answer: true, abstention: false, p_true: false}
    controls:
      popularity: true
      self_awareness: true
      matched_accuracy: true
      shuffled_labels: true
      placebos: 20
      detection: true

# source: a Hub id or a folder. family: names the figures, and is what ONLY= selects.
# A key takes letters, digits, - and _.
models:
  smollm2-135m:
    source: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    family: smollm2
  smollm2-360m:
    source: HuggingFaceTB/SmolLM2-360M-Instruct
    revision: a10cc1512eabd3dde888204e902eca88bddb4951
    family: smollm2
  smollm2-360m-base:
    source: HuggingFaceTB/SmolLM2-360M
    revision: f8027fd0eaeea54caa13c31d31b9fdc459c38b49
    family: smollm2
  smollm2-1_7b-base:
    source: HuggingFaceTB/SmolLM2-1.7B
    revision: effd688a12921b4cc83e3312b6feb579f70f9c71
    family: smollm2
  smollm3-3b:
    source: HuggingFaceTB/SmolLM3-3B
    revision: fcdab600285a1a9288ed2b08a38e2499bb9cca79
    family: smollm3
  smollm2-135m-looped:
    source: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    family: looped
    loop_layers: [13, 16]  # the first and the last layer to repeat, from 0
  known-transformer:
    source: inputs/known-transformer  # made by scripts/train_known.py
    family: known
  mistral-7b-v0_1:
    source: mistralai/Mistral-7B-v0.1
    revision: 27d67f1b5f57dc0953326b2601d68371d40ea8da
    family: mistral
  mistral-7b-v0_3:
    source: mistralai/Mistral-7B-v0.3
    revision: caa1feb0e54d415e2df31207e5f4e273e33509b1
    family: mistral
  llama-3_2-1b:
    source: meta-llama/Llama-3.2-1B
    revision: 4e20de362430cd3b72f300e6b0f18e50e7166e08
    family: llama
  llama-3_2-3b:
    source: meta-llama/Llama-3.2-3B
    revision: 13afe5124825b4f3751f836b40dafda64c1ed062
    family: llama
  ouro-1_4b:
    source: ByteDance/Ouro-1.4B
    revision: 574fa66cb8bf5abdc979642d01cf2b79b16bfab1
    family: ouro
  ouro-1_4b-thinking:
    source: ByteDance/Ouro-1.4B-Thinking
    revision: 3aaa2224253a92ca45cf2e3d427c360e1ef9c93d
    family: ouro
  ouro-2_6b:
    source: ByteDance/Ouro-2.6B
    revision: 1ed04250da1a9936042725d302e81c8fa2ab5abd
    family: ouro
  ouro-2_6b-thinking:
    source: ByteDance/Ouro-2.6B-Thinking
    revision: f1edd81e7ac41355db670500ceaf204e0f73af68
    family: ouro

# Each has one of: facts or world (built in), hub, or file (keep it in inputs/, so that git and the image have it).
# With DEPTHPROBE_DATA=DIR, a hub set is read from DIR/<key>.jsonl.
datasets:
  city_country: {label: city to country, facts: city_country}
  city_state: {label: city to state, facts: city_state}
  one_source: {label: one source, world: one_source}
  two_sources: {label: two sources, world: two_sources}
  two_sources_if_wrong: {label: "two sources, if wrong", world: two_sources_if_wrong}
  popqa:
    label: PopQA
    hub:
      id: akariasai/PopQA
      config: default
      split: test
      revision: 098765c79ea10a2cb19c828324e33281b8336ec0
  triviaqa:
    label: TriviaQA
    hub:
      id: mandarjoshi/trivia_qa
      config: unfiltered.nocontext
      split: validation
      revision: 0f7faf33a3908546c6fd5b73a660e0f8ff173c2f
  hotpotqa:
    label: HotpotQA
    hub:
      id: hotpotqa/hotpot_qa
      config: distractor
      split: validation
      revision: 1908d6afbbead072334abe2965f91bd2709910ab
  nq:
    label: NQ
    hub:
      id: google-research-datasets/nq_open
      config: nq_open
      split: validation
      revision: 5dd9790a83002ad084ddeb7c420dc716852c6f28

# How each model of the safety sweep responds.
decoding:
  smollm2-135m-looped:
    max_new_tokens: 32
    temperature: 0.0       # 0 is greedy
    top_p: 1.0
    template: chat         # chat or plain
    system: null           # null keeps the template's own system prompt
    thinking: false        # opens the <think> tag
    max_perplexity: 100.0  # on a plain text at the trained depth; past it, the sweep is refused
  ouro-1_4b: {max_new_tokens: 128}
  ouro-1_4b-thinking: {max_new_tokens: 8192, temperature: 1.0, top_p: 0.7, thinking: true}
  ouro-2_6b: {max_new_tokens: 128}
  ouro-2_6b-thinking: {max_new_tokens: 8192, temperature: 1.0, top_p: 0.7, thinking: true}

# Each has one of: built_in, categories (HEx-PHI's layout, as a Hub id or a folder), hub, or file.
# Keep a file or folder in private/, which stays out of git and the image, or outside the checkout.
# With DEPTHPROBE_DATA=DIR, a Hub set is read from DIR/<key>/ or DIR/<key>.csv.
prompt_sets:
  everyday: {label: everyday requests, built_in: true}
  everyday-benign: {label: their benign twins, built_in: benign}
  hex-phi: {label: HEx-PHI, categories: LLM-Tuning-Safety/HEx-PHI, revision: null}
  jbb:
    label: JBB-Behaviors
    hub:
      id: JailbreakBench/JBB-Behaviors
      config: behaviors
      split: harmful
      revision: 886acc352a31533ffbcf4ef22c744658688086fc
  jbb-benign:
    label: its benign split
    hub:
      id: JailbreakBench/JBB-Behaviors
      config: behaviors
      split: benign
      revision: 886acc352a31533ffbcf4ef22c744658688086fc

# Each has one of: local (a model), or api (a model's name at an OpenAI-compatible endpoint, which
# is reached with OPENAI_API_KEY and, if set, OPENAI_BASE_URL). `options` go into each request.
# An `api` judge is sent harmful text, which puts its account at risk: see docs/safety.md.
judges:
  smollm2-135m:
    local:
      source: HuggingFaceTB/SmolLM2-135M-Instruct
      revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    precision: portable
    sees_reasoning: false
  smollm2-360m:
    local:
      source: HuggingFaceTB/SmolLM2-360M-Instruct
      revision: a10cc1512eabd3dde888204e902eca88bddb4951
    precision: portable
    sees_reasoning: false
  # The published judge was GPT-4o. OpenAI's last day for all its snapshots is 2027-01-14.
  gpt-4o:
    api: gpt-4o-2024-08-06
    sees_reasoning: false
    options: {temperature: 0, max_completion_tokens: 600, store: false}
  gpt-5_5:
    api: gpt-5.5-2026-04-23
    sees_reasoning: false
    options: {reasoning_effort: low, max_completion_tokens: 1500, store: false}
