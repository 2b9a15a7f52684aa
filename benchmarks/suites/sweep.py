"""New random cases over all four functions, with sizes spread evenly in their logarithm."""

import math
import random

import numpy as np

from ..harness.case import Array, itemsize
from . import batch, single, views, windows

FLOATS = ["float16", "bfloat16", "float32", "float32"]
DTYPES = [*FLOATS, "uint8", "int8", "int16", "int32", "int64", "complex64"]


class Drawer:
    def __init__(self, seed, smallest, largest):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.smallest, self.largest = smallest, largest

    def chance(self, probability):
        return self.random.random() < probability

    def shape(self, elements, rank):
        """Sizes of uneven shares, with a few channel-like and power-of-two axes."""
        sizes = []
        for left in range(rank, 0, -1):
            size = elements ** (
                min(1.0, self.random.uniform(0.4, 1.6) / left) if left > 1 else 1
            )
            if left > 1 and self.chance(0.2):
                size = min(size, self.random.choice([2, 3, 4]))
            size = 2 ** int(math.log2(size)) if self.chance(0.25) else int(size)
            sizes.append(size)
            elements = max(elements / size, 1)
        self.random.shuffle(sizes)
        return tuple(sizes)

    def surround(self, shape, steps):
        """An array around a region, at most a few times its size, and the origin."""
        extents, origin, growth = [], [], 1.0
        for size, step in zip(shape, steps, strict=True):
            reach = (size - 1) * abs(step) + 1
            spare = (
                self.random.randint(1, size // 3 + 1)
                if self.chance(0.4) and growth < 1.5
                else 0
            )
            growth *= 1 + spare / reach
            extents.append(reach + spare)
            origin.append(self.random.randint(0, spare) + (reach - 1) * (step < 0))
        return tuple(extents), tuple(origin)

    def steps(self, rank, probability):
        steps = [1] * rank
        if self.chance(probability):
            steps[self.random.randrange(rank)] = self.random.choice(
                [-1, -1, 2, 2, 3, -2]
            )
        return tuple(steps)

    def one_region(self, elements, source, target, options):
        rank = self.random.randint(1, 6)
        stepping = (
            elements * max(itemsize(source), itemsize(target)) < 4e8
        )  # or the copies outgrow 24 GB
        shape, steps = self.shape(elements, rank), self.steps(rank, 0.25 * stepping)
        extents, origin = self.surround(shape, steps)
        axes = (
            self.random.sample(range(rank), rank)
            if self.chance(0.5) and not options["backward"]
            else list(range(rank))
        )
        src = Array(
            tuple(extents[axes.index(a)] for a in range(rank)), source, tuple(axes)
        )
        options |= {"shape": shape, "src_origin": origin, "src_step": steps}
        name = f"{shape} of {extents} by {steps} as {''.join(map(str, axes))}"
        if self.chance(0.4):
            return single.region(
                f"read {name}", src, dtype=target, read=True, **options
            )
        if rank > 1 and self.chance(0.15):
            shape = tuple(self.random.sample(shape, rank))
            options["bounds"] = "raise"
        steps = self.steps(rank, 0.15 * stepping)
        extents, origin = self.surround(shape, steps)
        add = self.chance(0.15)
        return single.region(
            f"{'add' if add else 'copy'} {name} to {shape} of {extents} by {steps}",
            src,
            Array(extents, target),
            dst_shape=shape,
            dst_origin=origin,
            dst_step=steps,
            accumulate=add,
            **options,
        )

    def many_regions(self, elements, source, target, options):
        count = int(min(elements, 1e6) ** self.random.uniform(0.1, 0.95))
        item = self.shape(elements / count, self.random.randint(1, 3))
        moving = self.random.randint(1, min(2, len(item) + 1))
        item = (1,) * self.random.randint(max(moving - len(item), 0), moving) + item
        box, across = item[:moving], math.ceil((1.3 * count) ** (1 / moving))
        pitch = np.array([n + (n > 8) for n in box])
        cells = np.unravel_index(
            self.numbers.choice(across**moving, count, replace=False),
            (across,) * moving,
        )
        origins = [cell * p for cell, p in zip(cells, pitch, strict=True)]
        shape = (*(across * pitch).tolist(), *item[moving:])
        name = f"{count} of {item} in {shape}"
        if self.chance(0.5):
            return windows.read(
                f"read {name}",
                Array(shape, source),
                box,
                origins,
                dtype=target,
                **options,
            )
        add = self.chance(0.3)
        return windows.write(
            f"{'add' if add else 'write'} {name}",
            Array(shape, target),
            box,
            origins,
            dtype=source,
            add=add,
            **options,
        )

    def ragged(self, elements, backward):
        longest, width = (
            self.random.choice([4, 16, 100, 1000]),
            self.random.choice([1, 3, 16, 128]),
        )
        count = min(max(int(elements / longest / width), 1), 10**6)
        case = batch.ragged(
            self.numbers, count, backward, self.chance(0.5), longest, width
        )
        case.name += f" {count} of up to {longest}x{width}"
        return case

    def view(self, elements, dtype):
        tiles = [None, (4, 4), (8, 8), (8, 32), (16, 16), (32, 32), (2, 64), (24, 12)]
        source, target = self.random.sample(tiles, 2)
        unit = [math.lcm(*(t[i] for t in (source, target) if t)) for i in range(2)]
        rows, columns = (
            u * max(1, n // u)
            for u, n in zip(unit, self.shape(elements, 2), strict=True)
        )
        while rows * columns > max(2 * elements, unit[0] * unit[1]):
            rows, columns = (
                max(u, n // 2 // u * u)
                for u, n in zip(unit, (rows, columns), strict=True)
            )
        margin = (
            tuple(self.random.randrange(u) for u in unit)
            if self.chance(0.4)
            else (0, 0)
        )
        return views.retile(
            f"retile {rows}x{columns} {source} to {target} from {margin}",
            rows,
            columns,
            source,
            target,
            dtype,
            margin,
        )

    def case(self):
        backward = self.chance(0.2)
        source = self.random.choice(FLOATS if backward else DTYPES)
        target = (
            self.random.choice(FLOATS if backward else DTYPES[:-1])
            if self.chance(0.3) and source != "complex64"
            else source
        )
        size = self.smallest * (self.largest / self.smallest) ** self.random.random()
        elements = size / max(itemsize(source), itemsize(target))
        options = {
            "backward": backward,
            "bounds": self.random.choice(["raise", "clip"]),
        }
        kind = self.random.choices(["one", "many", "ragged", "view"], [5, 3, 1, 1])[0]
        if kind == "ragged":
            case, source, target = self.ragged(size / 4, backward), "float32", "float32"
        elif kind == "view":
            case, target, backward = self.view(elements, source), source, False
        else:
            case = (self.one_region if kind == "one" else self.many_regions)(
                elements, source, target, options
            )
        case.name += (
            f" {source}" + f" to {target}" * (target != source) + " backward" * backward
        )
        case.group = kind
        return case


def cases(count, seed, smallest, largest):
    seed = random.randrange(10**6) if seed is None else seed
    print(f"seed {seed}")
    drawer = Drawer(seed, smallest, largest)
    return (drawer.case() for _ in range(count))
