"""Trains the tiny transformer of the profile `known`. About a minute on 2 cores.

python scripts/train_known.py [FOLDER]

Training magnifies a processor's last bits, so another machine gives other weights. Git holds ours.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from depthprobe.questions import worlds
from depthprobe.questions.question import Question

FOLDER = Path(__file__).parents[1] / "inputs/known-transformer"
TRAINING = worlds.World(0.2, 0.2)
STEPS, BATCH, LEARNING_RATE = 1500, 96, 3e-3
_END, _UNKNOWN = "<|endoftext|>", "<unk>"


def line(asked: Question) -> str:
    return f"Q: {asked.question}\nA: {asked.model_answer} {'true' if asked.correct else 'false'}"


def word_tokenizer() -> Tokenizer:
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    names = (*worlds.PLACES, *worlds.ALWAYS_RIGHT, *worlds.ALWAYS_WRONG, *worlds.SUBJECTS)
    text = f"Q: Where is the home of?\nA: true false {' '.join(names)}"
    words = dict.fromkeys([_END, _UNKNOWN, *(word for word, _ in splitter.pre_tokenize_str(text))])
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, _UNKNOWN))
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoders.ByteLevel()
    return tokenizer


def batch(tokenizer: Tokenizer, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """The lines, and each one's two targets: the subject's home, and the last word."""
    frequencies = np.array(worlds.FREQUENCIES) / sum(worlds.FREQUENCIES)
    subjects = rng.choice(len(frequencies), BATCH, p=frequencies).tolist()
    asked = [TRAINING.answered(each, bool(rng.integers(2)), rng) for each in subjects]
    lines = torch.tensor([tokenizer.encode(line(each)).ids for each in asked])
    homes = torch.tensor([tokenizer.encode(f" {worlds.home_of(each)}").ids[0] for each in subjects])
    return lines[:, :-1], torch.stack([homes, lines[:, -1]], dim=1)


def train(folder: Path, steps: int = STEPS) -> None:
    torch.manual_seed(0)
    tokenizer, rng = word_tokenizer(), np.random.default_rng(0)
    config = LlamaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=48,
        intermediate_size=96,
        num_hidden_layers=3,
        num_attention_heads=4,
        max_position_embeddings=64,
        bos_token_id=0,
        eos_token_id=0,
    )
    model = LlamaForCausalLM(config)
    optimiser = torch.optim.AdamW(model.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps)
    for step in range(1, steps + 1):
        tokens, targets = batch(tokenizer, rng)
        logits = model(tokens, logits_to_keep=2).logits
        torch.nn.functional.cross_entropy(logits.transpose(1, 2), targets).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        if step % 250 == 0:
            home, verdict = (logits.argmax(dim=-1) == targets).float().mean(dim=0).tolist()
            print(f"step {step}: {home:.0%} of homes and {verdict:.0%} of last words right")
    model.save_pretrained(folder)
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token=_END, unk_token=_UNKNOWN
    ).save_pretrained(folder)
    print(f"Wrote {model.num_parameters():,} parameters to {folder}.")


if __name__ == "__main__":
    train(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
