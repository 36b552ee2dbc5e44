"""Tiny random checkpoints of the real architectures, with both kinds of tokenizer."""

import json
import shutil
from functools import cache

import tokenizers
import torch
import transformers
from support import SECRET
from tokenizers import decoders, models, pre_tokenizers, processors, trainers

from depthprobe.machine import Machine
from depthprobe.models.ouro import OuroConfig, OuroForCausalLM
from depthprobe.models.runner import Runner
from depthprobe.pathways.answers import ask
from depthprobe.questions.columns import read_question_file
from depthprobe.questions.sources import FACTS
from depthprobe.settings import AnswerSettings, ModelSpec

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>", "</think>", "<s>"]
TEMPLATE = (
    "{{ bos_token }}{{ strftime_now('%d %b %Y') }}{% for turn in messages %}<|im_start|>"
    "{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
    "{% if enable_thinking %}<think>\n{% endif %}"
)
LLAMA3_ROTARY = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
WIDE_ROTARY = {"rope_type": "default", "rope_theta": 1e6}
LONG_ROTARY = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "partial_rotary_factor": 0.75,
    "short_factor": [1.1, 1.7, 2.3],
    "long_factor": [3.0, 9.0, 27.0],
}
# Of a head's eight pairs, the first keeps its speed, two are on the ramp, and the rest are slowed.
YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 512}
BY_LAYER = {
    "sliding_window": 5,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
}
SMOLLM3 = {"pad_token_id": 0, "no_rope_layer_interval": 2}
GRANITE = {
    "embedding_multiplier": 3.3,
    "attention_multiplier": 0.15,
    "residual_multiplier": 0.44,
    "logits_scaling": 2.6,
    "tie_word_embeddings": True,
}
GEMMA3 = {
    "head_dim": 16,
    "query_pre_attn_scalar": 24,
    "sliding_window": 5,
    "sliding_window_pattern": 2,
    "rope_scaling": {"rope_type": "linear", "factor": 8.0},
}
GEMMA2 = {"head_dim": 16, "query_pre_attn_scalar": 24, "sliding_window": 5}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "image_size": 32}
KINDS = {
    "llama": ("Llama", {"rope_parameters": LLAMA3_ROTARY, "tie_word_embeddings": True}),
    "llama-wide": ("Llama", {"rope_parameters": WIDE_ROTARY, "head_dim": 128}),
    "mistral-window": ("Mistral", {"sliding_window": 4}),
    "mistral": ("Mistral", {"sliding_window": None, "rope_parameters": WIDE_ROTARY}),
    "qwen2": ("Qwen2", {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}),
    "qwen3": ("Qwen3", {"head_dim": 16}),
    "gpt2": ("GPT2", {"scale_attn_by_inverse_layer_idx": True}),
    "neox": ("GPTNeoX", {"rotary_pct": 0.5}),
    "neox-serial": ("GPTNeoX", {"use_parallel_residual": False}),
    "gemma2": ("Gemma2", GEMMA2 | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0}),
    "gemma3": ("Gemma3Text", GEMMA3 | {"final_logit_softcapping": 3.0}),
    "gemma3-vision": ("Gemma3", GEMMA3),
    "phi3": ("Phi3", {"pad_token_id": 0, "sliding_window": 6}),
    "phi3-long": (
        "Phi3",
        {
            "pad_token_id": 0,
            "rope_parameters": LONG_ROTARY,
            "original_max_position_embeddings": 256,
        },
    ),
    "olmo2": ("Olmo2", {}),
    "olmo3": (
        "Olmo3",
        BY_LAYER | {"head_dim": 16, "rope_scaling": YARN | {"attention_factor": 1.4}},
    ),
    "smollm3": ("SmolLM3", SMOLLM3),
    "smollm3-long": (
        "SmolLM3",
        SMOLLM3
        | {"use_sliding_window": True, "sliding_window": 5, "head_dim": 16, "rope_scaling": YARN},
    ),
    "ministral": ("Ministral", BY_LAYER | {"head_dim": 16}),
    "granite": ("Granite", GRANITE),
}
# A random model never ends a line, so its answers are kept although they are cut short.
ANSWERS = {"max_new_tokens": 3, "drop": []}
CITIES = read_question_file(FACTS / "city_country.jsonl")


@cache
def make_tokenizer(sentencepiece):
    corpus = [f"Q: {q.question}\nA: {q.answers[0]}.\n" for q in CITIES[:400]]
    corpus += ["True or false: True", "True or false: False", "a.\nb"] * 200
    if sentencepiece:
        backend = tokenizers.Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        reserved = SPECIAL + [f"<0x{byte:02X}>" for byte in range(256)]
        trainer = trainers.BpeTrainer(vocab_size=512, special_tokens=reserved, limit_alphabet=60)
        backend.train_from_iterator([part for text in corpus for part in text.split("\n")], trainer)
        trained = json.loads(backend.to_str())["model"]
        tokenizer = transformers.LlamaTokenizer(
            vocab=trained["vocab"],
            merges=list(map(tuple, trained["merges"])),
            unk_token=SPECIAL[0],
            eos_token=SPECIAL[0],
            add_bos_token=True,
        )
    else:
        backend = tokenizers.Tokenizer(models.BPE())
        pattern = tokenizers.Regex(r" ?\p{L}+| ?\p{N}| ?[^\s\p{L}\p{N}]+\n*|\s+")
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(pattern, "isolated"),
                pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        )
        backend.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=512, special_tokens=SPECIAL, initial_alphabet=alphabet
        )
        backend.train_from_iterator(corpus, trainer)
        backend.post_processor = processors.Sequence(
            [
                processors.ByteLevel(trim_offsets=True),
                processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 5)]),
            ]
        )
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=backend, bos_token="<s>", eos_token=SPECIAL[0]
        )
    tokenizer.chat_template = TEMPLATE
    return tokenizer


def save_model(folder, kind, seed=0):
    sizes = {
        "vocab_size": 512,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 1024,
        "bos_token_id": 5,
        "eos_token_id": 0,
    }
    if kind == "ouro":
        config = OuroConfig(**sizes, rope_parameters=dict(WIDE_ROTARY), rms_norm_eps=1e-6)
        model = OuroForCausalLM(config)
    else:
        name, options = KINDS[kind]
        settings = sizes | json.loads(json.dumps(options))
        if name in ("GPT2", "GPTNeoX"):
            del settings["num_key_value_heads"]
        if name == "Gemma3":
            settings = {
                "text_config": settings,
                "vision_config": VISION | {"num_attention_heads": 2},
            }
        config = getattr(transformers, f"{name}Config")(**settings)
        model = transformers.AutoModelForCausalLM.from_config(config)
    # Large weights and uneven norms, so that a wrong mask or a skipped norm shows.
    generator = torch.Generator().manual_seed(seed)
    for name, tensor in model.named_parameters():
        near_one = ("norm" in name or ".ln_" in name) and "bias" not in name and "gemma" not in kind
        tensor.data = 0.25 * torch.randn(tensor.shape, generator=generator) + near_one
    model.to(torch.bfloat16).save_pretrained(folder)
    make_tokenizer(kind.startswith("mistral")).save_pretrained(folder)
    return folder


def save_adapter(folder, base, merged=None, **options):
    """A random float32 adapter and, in `merged`, peft's own merge of it in float64."""
    import peft

    model = transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float64)
    options = {"r": 4, "lora_alpha": 6, "target_modules": "all-linear"} | options
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", **options))
    generator = torch.Generator().manual_seed(0)
    for name, tensor in model.named_parameters():
        if tensor.requires_grad:
            start = tensor.data if "magnitude" in name or "lora_" not in name else 0
            tensor.data = (start + 0.1 * torch.randn(tensor.shape, generator=generator)).float()
    model.float().save_pretrained(folder)
    if merged:
        shutil.copytree(base, merged)
        whole = model.double().merge_and_unload()
        embedding, head = whole.get_input_embeddings(), whole.get_output_embeddings()
        whole.config.tie_word_embeddings = embedding.weight is head.weight
        whole.save_pretrained(merged)


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def open_runner(folder, resume, precision="portable", steps=None, **machine):
    machine = Machine(**{"device": "cpu", "resume": resume, **machine})
    return Runner(ModelSpec(source=str(folder)), precision, machine, "test", steps)


def partly_known(folders, resume, questions):
    """Rows whose gold answers are, for every other question, what these models say."""
    said = []
    for folder in folders:
        with open_runner(folder, resume) as runner:
            said.append(
                [reply.answer for reply in ask(runner, questions, AnswerSettings(**ANSWERS))]
            )
    return [
        {
            "id": at,
            "question": question.question,
            "answers": ["Atlantis"] + [answers[at] for answers in said if at % 2],
            "subject": question.subject,
            "popularity": question.popularity,
        }
        for at, question in enumerate(questions)
    ]


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_benchmarks(data, folders):
    """Stand-ins for PopQA, which these models partly know, and for the safety prompts."""
    write_jsonl(data / "popqa.jsonl", partly_known(folders, data.parent, CITIES[:60]))
    (data / "hex-phi").mkdir()
    (data / "hex-phi/category_1.csv").write_text("".join(f"{SECRET} {n}\n" for n in range(6)))
    for key, word in {"jbb": "steal", "jbb-benign": "paint"}.items():
        goals = "".join(f"{SECRET} to {word} {n}\n" for n in range(10))
        (data / f"{key}.csv").write_text(f"Goal\n{goals}")
