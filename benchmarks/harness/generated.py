"""Modules of any size, for measuring how compile time grows."""

from __future__ import annotations

_VECTOR = "memref<?xf32>"
_TILE = "memref<64xf32, #gpu.address_space<workgroup>>"


def _kernel(name: str, body: list[str]) -> str:
    """`body` takes `%v0`, and its last line defines `%last`."""
    return "\n".join(
        [
            f"gpu.func @{name}(%x: {_VECTOR}, %y: {_VECTOR}) kernel {{",
            "%c63 = arith.constant 63 : index",
            "%t = gpu.thread_id x",
            "%mirror = arith.subi %c63, %t : index",
            "%i = gpu.global_id x",
            f"%v0 = memref.load %x[%i] : {_VECTOR}",
            *body,
            f"memref.store %last, %y[%i] : {_VECTOR}",
            "gpu.return\n}",
        ]
    )


def _module(*kernels: str) -> str:
    return "gpu.module @kernels {\n" + "\n".join(kernels) + "\n}\n"


def _arithmetic(count: int) -> list[str]:
    names = ("addf", "mulf", "subf")
    steps = [
        f"%v{n + 1} = arith.{names[n % 3]} %v{n}, %v{max(n - 3, 0)} : f32" for n in range(count)
    ]
    return [*steps, f"%last = arith.negf %v{count} : f32"]


def many_kernels(count: int) -> str:
    return _module(*(_kernel(f"kernel{n}", _arithmetic(3 + n % 5)) for n in range(count)))


def many_ops(count: int) -> str:
    return _module(_kernel("kernel", _arithmetic(count)))


def many_buffers(count: int) -> str:
    body = []
    for n in range(count):
        body += [
            f"%tile{n} = memref.alloc() : {_TILE}",
            f"memref.store %v{n}, %tile{n}[%t] : {_TILE}",
            "gpu.barrier",
            f"%v{n + 1} = memref.load %tile{n}[%mirror] : {_TILE}",
        ]
    return _module(_kernel("kernel", [*body, f"%last = arith.negf %v{count} : f32"]))
