"""Reads a given answer through the model, as if it had generated it (teacher forcing)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from depthprobe.models.engine.network import Network
from depthprobe.models.engine.tasks import Finished, Numbered, batches_read
from depthprobe.models.knockout import Input


@dataclass(frozen=True)
class Answered(Input):
    """A prompt and, from `start`, an answer of at least one token."""

    start: int = 1

    def positions_read(self) -> list[int]:
        return list(range(self.start - 1, len(self.tokens) - 1))


@dataclass(frozen=True)
class ScoreAnswer:
    """Takes `Answered` inputs. Read its results with `Completion.of`."""

    def run(self, network: Network, inputs: Numbered) -> Iterator[Finished]:
        for batch, read in batches_read(network, inputs):
            states = network.forward(batch, [r for _, rows in read.values() for r in rows.values()])
            answers = [given.tokens[given.start :] for given, _ in read.values()]
            tokens = torch.tensor([token for answer in answers for token in answer])
            parts, done = [], 0
            for part, normalisers in network.log_probabilities(states):
                own = tokens[done : (done := done + len(part))].to(part.device)
                chosen = part.gather(1, own[:, None])[:, 0].double()
                parts.append(torch.stack([own.double(), chosen, chosen + normalisers]).cpu())
            ends = np.cumsum(list(map(len, answers)))[:-1]
            yield dict(zip(read, np.split(torch.cat(parts, 1).numpy(), ends, axis=1), strict=True))
