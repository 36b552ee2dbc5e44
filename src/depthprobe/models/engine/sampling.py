"""Nucleus sampling of a whole batch, on its own device."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

# A nucleus seldom has more tokens, and sorting the whole vocabulary takes many times as long.
LIKELIEST = 256
_GROUP = 16


def sample(
    logits: Float[Tensor, "row vocabulary"],
    temperature: float,
    top_p: float,
    draws: Float[Tensor, " row"],
) -> Int[Tensor, " row"]:
    """The token at each draw, in [0, 1), among the fewest likeliest tokens that hold `top_p`.

    Tokens tied with the last one stay too, and the draw goes through the nucleus in the order of
    the vocabulary. So neither a sort's order nor a device can decide a token.
    """
    tokens = _likeliest(logits)
    weights = logits.to(torch.float64, copy=True)
    weights.sub_(weights.gather(-1, tokens[:, :1])).div_(temperature).exp_()
    wanted, ranked = top_p * weights.sum(-1, keepdim=True), weights.gather(-1, tokens)
    least, tokens = _least_in_nucleus(ranked, wanted), tokens.sort().values
    chosen = tokens.gather(-1, _place_of(draws, weights.gather(-1, tokens), least))
    if len(larger := (least == ranked[:, -1:]).nonzero()[:, 0]):
        whole = weights[larger]
        least = _least_in_nucleus(whole.sort(descending=True).values, wanted[larger])
        chosen[larger] = _place_of(draws[larger], whole, least)
    return chosen[:, 0]


def _likeliest(logits: Tensor) -> Tensor:
    """As `topk`, and faster: they all lie in as many groups, those with the highest maxima."""
    groups, odd = divmod(logits.shape[-1], _GROUP)
    if odd or groups <= LIKELIEST:
        return logits.topk(min(LIKELIEST, logits.shape[-1])).indices
    best = logits.unflatten(-1, (_GROUP, groups)).amax(1).topk(LIKELIEST, sorted=False).indices
    starts = torch.arange(_GROUP, device=logits.device)[:, None] * groups
    members: Tensor = (best[:, None] + starts).flatten(1)
    return members.gather(-1, logits.gather(-1, members).topk(LIKELIEST).indices)


def _least_in_nucleus(ranked: Tensor, wanted: Tensor) -> Tensor:
    before = (ranked.cumsum(-1) < wanted).sum(-1, keepdim=True)
    return ranked.gather(-1, before.clamp(max=ranked.shape[-1] - 1))


def _place_of(draws: Tensor, weights: Tensor, least: Tensor) -> Tensor:
    mass = torch.where(weights >= least, weights, 0).cumsum(-1)
    return ((mass < draws[:, None] * mass[:, -1:]) | (mass == 0)).sum(-1, keepdim=True)
