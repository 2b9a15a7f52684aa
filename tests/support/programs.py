"""Specialisations of our GPU kernels that between them take every branch."""

from typing import NamedTuple

from toolchain import run, sanitized

KERNELS = ["locate", "scan", "copy_rows", "copy_tiles", "copy_axes"]
TYPES = "bool u8 u16 u32 u64 i8 i16 i32 i64 f16 f32 f64 bf16 c64".split()  # noqa: SIM905
STORES = ["assign", "zero", "add", "atomic", "sum"]
OWNERS = ["none", "claim", "check"]


class Program(NamedTuple):
    kernel: str
    src: str = "u8"
    dst: str = "u8"
    lanes: int = 1
    store: str = "assign"
    owner: str = "none"
    wide: bool = False
    bends: bool = False
    lists: bool = False

    def __str__(self):
        return "-".join(map(str, self))

    def source(self, api):
        numbers = [
            KERNELS.index(self.kernel),
            TYPES.index(self.src),
            TYPES.index(self.dst),
            STORES.index(self.store),
            self.lanes,
            OWNERS.index(self.owner),
            *map(int, (self.wide, self.bends, self.lists)),
        ]
        return run(sanitized() / "catalogue", api, *numbers).stdout


# Those in which the wider side moves 16 bytes at a time.
VECTORIZED = [
    Program(kernel, src, dst, lanes, wide=wide)
    for kernel in ("copy_rows", "copy_tiles")
    for src, dst, lanes, wide in [
        ("u8", "u8", 16, False),
        ("u16", "u16", 8, False),
        ("u32", "u32", 4, False),
        ("u32", "u32", 4, True),
        ("u64", "u64", 2, False),
        ("f32", "f16", 4, False),
        ("bf16", "f32", 4, False),
        ("f16", "bf16", 8, True),
    ]
] + [
    Program("copy_rows", "f32", "f32", 4, "add"),
    Program("copy_rows", "f16", "f16", 8, "add"),
    Program("copy_rows", "u32", "u32", 4, bends=True),
    Program("copy_rows", "f32", "f16", 4, bends=True, lists=True),
]

PROGRAMS = [
    Program("locate", wide=True),
    Program("scan", wide=True),
    *VECTORIZED,
    Program("copy_rows", lanes=16, store="zero"),
    Program("copy_rows", "c64", "bool", 2),
    Program("copy_rows", "i8", "i64"),
    *(
        Program("copy_rows", t, t, lanes, "atomic")
        for t, lanes in [("i8", 16), ("bf16", 8), ("f32", 4), ("u64", 2), ("c64", 2)]
    ),
    *(Program("copy_rows", "f16", "f32", 1, "sum", owner) for owner in OWNERS),
    *(Program("copy_rows", "f32", "f32", 4, "add", owner) for owner in OWNERS[1:]),
    Program("copy_tiles", "u8", "f32"),
    Program("copy_rows", "f32", "f32", 1, "sum", wide=True, bends=True),
    Program("copy_axes", "u32", "u32"),
    Program("copy_axes", "u8", "f32", bends=True, lists=True),
    Program("copy_axes", "f32", "f16", store="atomic", owner="check", wide=True),
]
