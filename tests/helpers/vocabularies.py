"""The published models' real vocabularies, from their makers' packages. Nothing is copied here."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import transformers
from huggingface_hub import snapshot_download
from support import ROOT
from tokenizers import processors
from transformers.convert_slow_tokenizer import TikTokenConverter

from depthprobe import params

OURO_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n"
    "{% endfor %}<|im_start|>assistant\n{% if enable_thinking %}<think>\n{% endif %}"
)


def packaged(package, file):
    return Path(find_spec(package).origin).parent / file


def save_mistral(folder):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(
        packaged("mistral_common", "data/tokenizer.model.v1"), folder / "tokenizer.model"
    )
    transformers.LlamaTokenizer.from_pretrained(folder, add_bos_token=True).save_pretrained(folder)


def save_llama(folder):
    special = ["<|begin_of_text|>", "<|end_of_text|>", *(f"<|reserved_{n}|>" for n in range(254))]
    file = str(packaged("llama_models", "llama3/tokenizer.model"))
    backend = TikTokenConverter(file, extra_special_tokens=special).converted()
    backend.post_processor = processors.TemplateProcessing(
        single=f"{special[0]} $A", special_tokens=[(special[0], 128000)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token=special[0], eos_token=special[1]
    ).save_pretrained(folder)


def save_ouro(folder):
    """SmolLM2's, with ids 3 and 4 renamed."""
    spec = params.load(ROOT / "params.yaml").models["smollm2-135m"]
    source = Path(
        snapshot_download(spec.source, revision=spec.revision, allow_patterns="tokenizer*")
    )
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        text = (source / name).read_text(encoding="utf-8")
        content = json.loads(
            text.replace("<repo_name>", "<think>").replace("<reponame>", "</think>")
        )
        content |= {"chat_template": OURO_TEMPLATE} if "chat_template" in content else {}
        (folder / name).write_text(json.dumps(content))


SAVERS = {"mistral": save_mistral, "llama": save_llama, "ouro": save_ouro}
