"""The prefix cache: each token's keys and values take one slot, shared by equal prefixes."""

from dataclasses import dataclass, field

from jaxtyping import Float, Int
from torch import Tensor

# (parent's slot, whether the parent is zeroed, position, token): all that decides a token's state.
Edge = tuple[int, bool, int, int]


@dataclass
class SlotTable:
    """The slots that one sequence attends to, in order."""

    slots: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    zeroed: list[bool] = field(default_factory=list)

    def edge_to(self, position: int, token: int) -> Edge:
        if not self.slots:
            return (-1, False, position, token)
        return (self.slots[-1], self.zeroed[-1], position, token)


class PrefixCache:
    """A slot lives while a sequence holds it. Storage grows on demand, up to `limit` slots."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._slot_at: dict[Edge, int] = {}
        self._edge_of: dict[int, Edge] = {}
        self._holders: list[int] = []
        self._free: list[int] = []
        self._layers: list[Tensor] = []

    @property
    def room(self) -> int:
        return self.limit - len(self._holders) + len(self._free)

    def find(self, edge: Edge) -> int | None:
        return self._slot_at.get(edge)

    def allocate(self, edge: Edge) -> int:
        if not self._free:
            self._free.append(len(self._holders))
            self._holders.append(0)
        slot = self._free.pop()
        if edge not in self._slot_at:
            self._slot_at[edge], self._edge_of[slot] = slot, edge
        return slot

    def hold(self, table: SlotTable, slot: int, position: int, zeroed: bool) -> None:
        self._holders[slot] += 1
        table.slots.append(slot)
        table.positions.append(position)
        table.zeroed.append(zeroed)

    def release(self, table: SlotTable) -> None:
        for slot in table.slots:
            self._holders[slot] -= 1
            if not self._holders[slot]:
                self._free.append(slot)
                if slot in self._edge_of:
                    del self._slot_at[self._edge_of.pop(slot)]

    def store(
        self,
        layer_pass: int,
        slots: Int[Tensor, " token"],
        keys_values: Float[Tensor, "token 2 kv_head head_dim"],
    ) -> Float[Tensor, "slot 2 kv_head head_dim"]:
        """Writes one layer pass's keys and values, on that layer's device, and returns them all."""
        if layer_pass == len(self._layers):
            self._layers.append(keys_values[:0])
        stored, needed = self._layers[layer_pass], len(self._holders)
        if len(stored) < needed:
            grown = stored.new_empty(
                max(needed, min(needed * 3 // 2, self.limit)), *stored.shape[1:]
            )
            grown[: len(stored)] = stored
            stored = self._layers[layer_pass] = grown
        return stored.index_copy_(0, slots, keys_values)
