"""The prefix cache: each token's keys and values take one slot, shared by equal prefixes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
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
    reserved: int = 0  # once compacted, this many consecutive slots from its first are its own

    @property
    def spare(self) -> int:
        return max(0, self.reserved - len(self.slots))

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

    def allocate(self, table: SlotTable, edge: Edge) -> int:
        if table.spare:
            return table.slots[-1] + 1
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
        self._free += [table.slots[-1] + 1 + offset for offset in range(table.spare)]
        for slot in table.slots:
            self._holders[slot] -= 1
            if not self._holders[slot]:
                self._free.append(slot)
                if slot in self._edge_of:
                    del self._slot_at[self._edge_of.pop(slot)]

    def shares_little(self, table: SlotTable) -> bool:
        """Whether its later half is its own. What is shared is always a prefix."""
        return self._holders[table.slots[len(table.slots) // 2]] == 1

    @torch.inference_mode()
    def compact(self, long: Sequence[SlotTable], others: Sequence[SlotTable]) -> None:
        """Gives each `long` sequence consecutive slots, which attention can read with no copy.

        It also gets room to grow by an eighth, and its own copy of a shared prefix. If the cache
        has no room for that, nothing changes. `others` are all the other sequences.
        """
        order = sorted({slot for table in others for slot in table.slots})
        moved = {slot: at for at, slot in enumerate(order)}
        room = (self.limit - len(order) - sum(len(table.slots) for table in long)) // len(long)
        if room < 1:
            return
        runs = []
        for table in long:
            spare = min(room, len(table.slots) // 8 + 1)
            runs.append((len(order), len(table.slots) + spare))
            order += table.slots + table.slots[-1:] * spare
        index = torch.tensor(order)
        for at, stored in enumerate(self._layers):  # one at a time, to bound the memory
            self._layers[at] = stored.index_select(2, index.to(stored.device))
        for table in others:
            table.slots, table.reserved = [moved[slot] for slot in table.slots], 0
        for table, (start, reserved) in zip(long, runs, strict=True):
            table.slots, table.reserved = list(range(start, start + len(table.slots))), reserved
        self._slot_at, self._edge_of, self._free, self._holders = {}, {}, [], [0] * len(order)
        for slot in (slot for table in [*long, *others] for slot in table.slots):
            self._holders[slot] += 1

    def store(
        self,
        layer_pass: int,
        slots: Int[Tensor, " token"],
        keys_values: Float[Tensor, "1 key_then_value_head token head_dim"],
    ) -> Float[Tensor, "1 key_then_value_head slot head_dim"]:
        """Writes one layer pass's keys and values, on that layer's device, and returns them all."""
        _, heads, _, head_dim = keys_values.shape
        if layer_pass == len(self._layers):
            self._layers.append(keys_values.new_empty(1, heads, 0, head_dim))
        stored, needed = self._layers[layer_pass], len(self._holders)
        if (held := stored.shape[2]) < needed:
            size = max(needed, min(needed * 3 // 2, self.limit))
            grown = stored.new_empty(1, heads, size, head_dim)
            grown[:, :, :held] = stored
            stored = self._layers[layer_pass] = grown
        return stored.index_copy_(2, slots, keys_values)
