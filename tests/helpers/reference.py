"""Plain transformers, one sample at a time: slow and obvious."""

import numpy as np
import torch
from transformers import AutoModelForCausalLM


def stock(folder):
    return AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float64, attn_implementation="eager"
    )


def blocks(model):
    """Found by their classes' names, and not by the source's table."""
    ends = ("DecoderLayer", "GPTNeoXLayer", "GPT2Block")
    return [module for module in model.modules() if type(module).__name__.endswith(ends)]


def child(module, *names):
    return next(getattr(module, name) for name in names if hasattr(module, name))


def attention_of(block):
    return child(block, "self_attn", "attn", "attention")


def projection_of(block):
    return child(attention_of(block), "o_proj", "c_proj", "dense")


@torch.no_grad()
def activations(model, tokens, site="mlp"):
    layers = []
    modules = [
        {"mlp": block.mlp, "attention": projection_of(block), "residual": block}[site]
        for block in blocks(model)
    ]
    hooks = [
        m.register_forward_hook(lambda _m, _i, out: layers.append(out[0, -1])) for m in modules
    ]
    model(torch.tensor([tokens]))
    for hook in hooks:
        hook.remove()
    return torch.stack(layers).numpy()


@torch.no_grad()
def greedy(model, tokens, count):
    new = []
    for _ in range(count):
        new.append(int(model(torch.tensor([[*tokens, *new]])).logits[0, -1].argmax()))
    return tuple(new)


@torch.no_grad()
def log_probability(model, tokens):
    """Of the last token, after the others."""
    return float(model(torch.tensor([tokens[:-1]])).logits[0, -1].log_softmax(-1)[tokens[-1]])


def knockout_forms(kind):
    """`zero` below needs a separate projection for the values."""
    return ["mask"] if kind.startswith(("gpt2", "neox", "phi3")) else ["mask", "zero"]


def knocked_out(model, tokens, positions, form, k):
    """Layer k's MLP output, with the knockout in layers up to k alone."""
    blocked = torch.zeros(len(tokens), len(tokens), dtype=torch.bool)
    for position in positions:
        blocked[position + 1 :, position] = True

    def mask(_module, args, kwargs):
        masked = kwargs["attention_mask"].masked_fill(blocked, -torch.inf)
        return args, kwargs | {"attention_mask": masked}

    def zero(module, _args, kwargs, output):
        weights = output[1].masked_fill(blocked, 0)
        values = module.v_proj(kwargs["hidden_states"]).view(1, len(tokens), -1, module.head_dim)
        values = values.transpose(1, 2).repeat_interleave(module.num_key_value_groups, dim=1)
        return module.o_proj((weights @ values).transpose(1, 2).flatten(2)), weights

    hooks = [
        attention_of(block).register_forward_pre_hook(mask, with_kwargs=True)
        if form == "mask"
        else attention_of(block).register_forward_hook(zero, with_kwargs=True)
        for block in blocks(model)[: k + 1]
    ]
    result = activations(model, tokens)[k]
    for hook in hooks:
        hook.remove()
    return result


def sample(logits, top_p, draw):
    """One row, sorted over the whole vocabulary."""
    weights = np.exp(logits - logits.max())
    ranked = -np.sort(-weights)
    mass = ranked.cumsum()
    kept = min(int(np.searchsorted(mass, top_p * mass[-1])), len(mass) - 1)
    nucleus = np.flatnonzero(weights >= ranked[kept])
    mass = weights[nucleus].cumsum()
    return int(nucleus[np.searchsorted(mass, draw * mass[-1])])
