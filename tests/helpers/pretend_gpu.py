"""A pretend CUDA machine. Values are computed on the CPU; each storage is tagged with a card.

It raises where CUDA would: mixed devices, .numpy() on a card, CPU-only operators, a full card, a
card too old for torch's kernels, a card that another process holds in exclusive mode, and the
products that torch hands to Triton, which needs a C compiler.
"""

import contextlib
import fcntl
import os
import weakref
from collections import Counter
from pathlib import Path
from unittest import mock

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from depthprobe.checks import processes
from depthprobe.models import hardware

aten, Base = torch.ops.aten, torch._C.TensorBase
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


def card_of(tensor):
    return getattr(Base.untyped_storage(tensor), "card", None)


def card_named(device):
    if isinstance(device, int):
        return device
    device = torch.device(device)
    return (device.index or 0) if device.type == "cuda" else None


def hold(locks, card=0):
    """Takes a card that is in exclusive mode, until the returned file is closed."""
    lock = Path(locks, f"card-{card}").open("w")  # noqa: SIM115
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise RuntimeError(
            "CUDA error: CUDA-capable device(s) is/are busy or unavailable"
        ) from None
    return lock


class Cards(TorchDispatchMode):
    def __init__(self, sizes, capabilities, locks):
        super().__init__()
        self.capabilities = capabilities or [(8, 0)] * len(sizes)
        self.locks, self.contexts = locks, {}
        self.sizes, self.uses_triton = sizes, os.environ.get("TORCH_DISABLE_NATIVE_JIT") != "1"
        self.used, self.peak = [0] * len(sizes), [0] * len(sizes)
        self.counts, self.moving = Counter(), False

    def open(self, card):
        """Makes this process's context on the card. In exclusive mode, that is a file's lock."""
        if card not in self.contexts:
            self.contexts[card] = self.locks and hold(self.locks, card)

    def close(self):
        for lock in filter(None, self.contexts.values()):
            lock.close()

    def memory(self, card=0):
        self.open(card)
        return self.sizes[card] - self.used[card], self.sizes[card]

    def place(self, tensor, card):
        storage = Base.untyped_storage(tensor)
        if card is not None and card_of(tensor) is None:
            self.open(card)
            if self.used[card] + (size := storage.nbytes()) > self.sizes[card]:
                raise torch.OutOfMemoryError("CUDA out of memory (pretend).")
            storage.card = card
            self._take(card, size)
            weakref.finalize(storage, self._take, card, -size)
        return tensor

    def _take(self, card, size):
        self.used[card] += size
        self.peak[card] = max(self.peak[card], self.used[card])

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, operation.overloadpacket
        given = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        cards = {card_of(x) for x in given} - {None}
        if not cards or self.moving:
            return operation(*args, **kwargs)
        if torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), _COMPOSITE):
            with self:  # in inference mode, composite operators arrive whole
                return operation._op_dk(_COMPOSITE, *args, **kwargs)
        if name is aten.copy_:
            self.counts["transfers"] += card_of(args[0]) != card_of(args[1])
            return operation(*args, **kwargs)
        on_host = [x for x in given if card_of(x) is None and x.dim()]
        if name in _INDEXING:  # indices may be on the host, and are then copied over
            self.counts["transfers"] += bool(on_host)
            on_host = [x for x in on_host if x is args[0] or x.is_floating_point()]
        if len(cards) > 1 or on_host:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
        if self.capabilities[min(cards)] < (7, 5):
            raise RuntimeError("CUDA error: no kernel image is available for execution (pretend).")
        if operation.namespace == "mkldnn":
            raise NotImplementedError(f"Could not run {operation} with the 'CUDA' backend.")
        if name is aten.bmm and args[0].shape[2] == 1 and self.uses_triton:
            raise RuntimeError("Failed to find C compiler (torch._native's Triton bmm; pretend).")
        if name is aten.new_empty and torch.Size(args[1]).numel() > max(self.sizes):
            raise torch.OutOfMemoryError("CUDA out of memory (pretend).")
        self.counts["syncs"] += name in (aten._local_scalar_dense, aten.nonzero, aten.equal)
        self.counts["views" if operation.is_view else "launches"] += 1
        result, [card] = operation(*args, **kwargs), cards
        for each in tree_leaves(result):
            if isinstance(each, torch.Tensor):
                self.place(each, card)
        return result


class Factories(TorchFunctionMode):
    def __init__(self, cards):
        super().__init__()
        self.cards = cards

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        device = kwargs.get("device")
        if function is torch.device and args and isinstance(args[0], int):  # accelerate's spelling
            return function("cuda", args[0])
        if function is torch._C._nn._parse_to or device is None or card_named(device) is None:
            return function(*args, **kwargs)
        self.cards.counts["transfers"] += function in (torch.tensor, torch.as_tensor)
        return self.cards.place(function(*args, **kwargs | {"device": "cpu"}), card_named(device))


@contextlib.contextmanager
def pretend_gpu(*sizes, capabilities=None, locks=None):
    """With `locks`, a folder, the cards are in exclusive-process mode.

    Otherwise the work of a new process is done in this one, which alone has the pretend cards.
    """
    cards = Cards(sizes or (2**35,), capabilities, locks)
    real_sdpa = functional.scaled_dot_product_attention
    hardware.announce_cpu.cache_clear()

    def device(tensor):
        card = card_of(tensor)
        return Base.device.__get__(tensor) if card is None else torch.device("cuda", card)

    class Move(torch.autograd.Function):
        @staticmethod
        def forward(context, tensor, card):
            context.source, cards.moving = card_of(tensor), True
            try:
                copy = tensor.clone()
            finally:
                cards.moving = False
            cards.counts["transfers"] += 1
            return cards.place(copy, card)

        @staticmethod
        def backward(context, gradient):
            return Move.apply(gradient, context.source), None

    def to(tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], torch.Tensor):
            args = (args[0].device, args[0].dtype)
        elif args and isinstance(args[0], int):
            args = (f"cuda:{args[0]}", *args[1:])
        where, dtype, _, _ = torch._C._nn._parse_to(*args, **kwargs)
        if Base.is_meta.__get__(tensor) or (where and where.type == "meta"):
            return Base.to(tensor, *args, **kwargs)
        tensor = Base.to(tensor, dtype or tensor.dtype, copy=copy)
        stays = where is None or card_named(where) == card_of(tensor)
        return tensor if stays else Move.apply(tensor, card_named(where))

    def numpy(tensor, **kwargs):
        if card_of(tensor) is not None:
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        return Base.numpy(tensor, **kwargs)

    def sdpa(query, key, value, attn_mask=None, **options):
        """CUDA has no fused kernel for float64, nor for grouped queries with a mask."""
        is_grouped = options.get("enable_gqa") and attn_mask is not None
        if not query.is_cuda:
            return real_sdpa(query, key, value, attn_mask, **options)
        is_math = query.dtype == torch.float64 or is_grouped
        kernel = "math" if is_math else "flash" if attn_mask is None else "efficient"
        cards.counts[f"attention: {kernel}"] += 1
        with sdpa_kernel(SDPBackend.MATH) if is_math else contextlib.nullcontext():
            return real_sdpa(query, key, value, attn_mask, **options)

    tensors = {
        "device": property(device),
        "is_cuda": property(lambda t: card_of(t) is not None),
        "is_cpu": property(lambda t: device(t).type == "cpu"),
        "to": to,
        "cpu": lambda t: to(t, "cpu"),
        "numpy": numpy,
    }
    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: len(cards.sizes),
        "current_device": lambda: 0,
        "mem_get_info": cards.memory,
        "get_device_name": lambda _=0: "a pretend card",
        "get_device_capability": lambda card=0: cards.capabilities[card],
        "get_arch_list": lambda: ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"],
        "is_current_stream_capturing": lambda: False,
        "synchronize": lambda _=0: None,
        "empty_cache": lambda: None,
    }
    with contextlib.ExitStack() as stack:
        stack.callback(cards.close)
        if not locks:
            stack.enter_context(mock.patch.object(processes, "in_new_process", lambda w, *_: w()))
        for name, value in tensors.items():
            stack.enter_context(mock.patch.object(torch.Tensor, name, value, create=True))
        for name, value in cuda.items():
            stack.enter_context(mock.patch.object(torch.cuda, name, value))
        stack.enter_context(mock.patch.object(functional, "scaled_dot_product_attention", sdpa))
        stack.enter_context(Factories(cards))
        yield stack.enter_context(cards)


# Python imports this as it starts. DVC's own process never imports torch, and is spared it.
_SITECUSTOMIZE = """\
import os, sys

if "dvc" not in sys.orig_argv and "resource_tracker" not in " ".join(sys.orig_argv):
    import pretend_gpu

    pretence = pretend_gpu.pretend_gpu(locks=os.path.dirname(__file__))
    pretence.__enter__()
    from depthprobe.checks import doctor, rates
    from depthprobe.models import emulation

    emulation._cublas_version = lambda: '13.1.1.3'
    doctor.CONFIGS = {kind: doctor.CONFIGS[kind] for kind in ('mistral', 'ouro')}
    doctor.LONG_SEQUENCE['cuda'] = 128
    rates._SIZE["cuda"] = 96  # a GPU's products would take a CPU minutes
"""


def exclusive_card_in_every_process(folder):
    """Returns the environment in which each new process sees one card, in exclusive mode."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
    paths = [folder, Path(__file__).parent, Path(hardware.__file__).parents[2]]
    return {"PYTHONPATH": os.pathsep.join(map(str, paths)), "DEPTHPROBE_DEVICE": "cuda"}
