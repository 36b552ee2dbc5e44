"""Each architecture that runs, and where it keeps its parts. Only `fusion` knows other paths.

To add one, which must use transformers' attention interface:

1. Add a row to `ARCHITECTURES`, and a tiny random one to `KINDS` in tests/helpers/tiny.py,
   with a short window and low caps.
2. Run test_runner.py, test_reference.py and test_parity.py. If an operation yields float32, replace
   its module in `precision`. If attention refuses an option, implement it in both
   `engine.attention` and `reference`.
3. Give it a configuration in `checks.doctor`, and record the digests. The others must not change.

A stage's code identity covers only its own model's row, so a new row makes no other model stale.
"""

from dataclasses import dataclass
from typing import Any

import transformers
from torch import nn

from depthprobe.models.ouro import OuroForCausalLM
from depthprobe.settings import Site


@dataclass(frozen=True)
class Architecture:
    """The defaults are Llama's."""

    class_name: str
    # In the model:
    body: str = "model"
    head: str = "lm_head"
    # In the body:
    blocks: str = "layers"
    embedding: str = "embed_tokens"
    rotary: str | None = "rotary_emb"
    # In a block:
    attention_output: str = "self_attn.o_proj"
    mlp: str = "mlp"

    # The optional settings that transformers applies to it. It would silently ignore the others.
    honours: tuple[str, ...] = ()
    norm_offset: float = 0  # an RMSNorm multiplies by this plus its weight
    scales_embedding: bool = False  # by the square root of its width
    has_plain_attention: bool = False  # four products and a whole rotary, which `fusion` may join
    text_model: str | None = None  # of a multimodal one: the model_type of the part that runs

    @property
    def model_class(self) -> Any:
        if self.class_name == OuroForCausalLM.__name__:
            return OuroForCausalLM
        return getattr(transformers, self.class_name)


WINDOW, PARTIAL_ROTARY = "sliding_window", "partial_rotary_factor"
ATTENTION_CAP, LOGIT_CAP = "attn_logit_softcapping", "final_logit_softcapping"
LOGIT_DIVISOR = "logits_scaling"

# Only what is tested against a reference: another model could load, run and be silently wrong.
ARCHITECTURES = {
    "llama": Architecture("LlamaForCausalLM", has_plain_attention=True),
    "mistral": Architecture("MistralForCausalLM", honours=(WINDOW,), has_plain_attention=True),
    "qwen2": Architecture("Qwen2ForCausalLM", honours=(WINDOW,), has_plain_attention=True),
    "qwen3": Architecture("Qwen3ForCausalLM", honours=(WINDOW,)),
    "ouro": Architecture("OuroForCausalLM", has_plain_attention=True),
    "gpt2": Architecture(
        "GPT2LMHeadModel",
        body="transformer",
        blocks="h",
        embedding="wte",
        rotary=None,
        attention_output="attn.c_proj",
    ),
    "gpt_neox": Architecture(
        "GPTNeoXForCausalLM",
        body="gpt_neox",
        embedding="embed_in",
        attention_output="attention.dense",
        honours=(PARTIAL_ROTARY,),
    ),
    "gemma2": Architecture(
        "Gemma2ForCausalLM",
        honours=(WINDOW, ATTENTION_CAP, LOGIT_CAP),
        norm_offset=1,
        scales_embedding=True,
    ),
    "gemma3_text": Architecture(
        "Gemma3ForCausalLM", honours=(WINDOW, LOGIT_CAP), norm_offset=1, scales_embedding=True
    ),
    "gemma3": Architecture(
        "Gemma3ForConditionalGeneration",
        body="model.language_model",
        honours=(WINDOW,),
        text_model="gemma3_text",
    ),
    "phi3": Architecture("Phi3ForCausalLM", honours=(WINDOW, PARTIAL_ROTARY)),
    "olmo2": Architecture("Olmo2ForCausalLM"),
    "olmo3": Architecture("Olmo3ForCausalLM", honours=(WINDOW,)),
    # Its attention is not plain, because every fourth layer has no rotary embedding.
    "smollm3": Architecture("SmolLM3ForCausalLM", honours=(WINDOW,)),
    "ministral": Architecture("MinistralForCausalLM", honours=(WINDOW,), has_plain_attention=True),
    "granite": Architecture(
        "GraniteForCausalLM", honours=(LOGIT_DIVISOR,), has_plain_attention=True
    ),
}


class Parts:
    """A loaded model's modules, found through its row of the table."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.architecture = ARCHITECTURES[model.config.model_type]
        self.body: Any = model.get_submodule(self.architecture.body)

    @property
    def head(self) -> Any:
        return self._model.get_submodule(self.architecture.head)

    @property
    def blocks(self) -> Any:
        return self.body.get_submodule(self.architecture.blocks)

    @property
    def embedding(self) -> Any:
        return self.body.get_submodule(self.architecture.embedding)

    @property
    def rotary(self) -> Any:
        """None where positions are learned."""
        return self.architecture.rotary and self.body.get_submodule(self.architecture.rotary)

    def site(self, block: nn.Module, site: Site) -> nn.Module:
        """The module whose output is read."""
        row = self.architecture
        paths = {"mlp": row.mlp, "attention": row.attention_output, "residual": ""}
        return block.get_submodule(paths[site])
