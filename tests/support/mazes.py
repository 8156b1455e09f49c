"""Shaders with random control flow, for the back ends."""

import random

SUBGROUPS = " ".join(
    f"KHR_shader_subgroup_{name}"
    for name in "arithmetic ballot clustered quad rotate shuffle shuffle_relative vote".split()  # noqa: SIM905
)


class Maze:
    """Random flow of every shape, in a workgroup of several vectors that trade values at barriers.

    `u` and `w` are uniform, `a` and `b` vary, and `x` has steps. A barrier stands only where flow
    is uniform, though `hidden` is not known to be.
    """

    def __init__(self, seed, with_subgroups):
        self.rng, self.loops = random.Random(seed), 0
        self.with_subgroups = with_subgroups
        size = self.rng.choice([(40, 1), (8, 5), (3, 7), (32, 2)])
        self.count = size[0] * size[1]
        self.source = f"""
            layout(local_size_x = {size[0]}, local_size_y = {size[1]}) in;
            layout(binding = 0) buffer B {{ uint v[]; }};
            shared uint s[{self.count}];
            void main() {{
                uint t = gl_LocalInvocationIndex, at = gl_WorkGroupID.x * {self.count} + t;
                uint a = v[at], b = t, x = t, u = gl_WorkGroupID.x, w = 3, hidden = u + a / ~0u;
                uint own[5] = uint[](1, 2, 3, 4, 5);
                {self.block(3, 4, True, "")}
                {self.block(3, 3, False, "r")}
                v[at] = a + 3 * b + 5 * u + 7 * w + 11 * x + own[a % 5];
            }}"""

    def block(self, depth, length, together, exits):
        return "\n".join(self.statement(depth, together, exits) for _ in range(length))

    def statement(self, depth, together, exits):
        pick, roll = self.rng.choice, self.rng.random()
        if depth and roll < 0.5:
            return pick([self.fork, self.fork, self.loop, self.switch])(depth - 1, together, exits)
        if exits and roll < 0.65:
            leave = {"b": "break;", "c": "continue;", "r": "{ v[at] = a ^ b ^ w; return; }"}
            return f"if ({self.number(together)} % 3 == 0) {leave[pick(exits)]}"
        if together and roll < 0.8:
            return f"s[t] = a; barrier(); a += s[(t + w) % {self.count}]; barrier();"
        changes = ["a = a * 5 + u;", "b += a >> 3;", "x += 2;", "a ^= x;", "own[w % 5] += b;"]
        changes += ["b ^= own[a % 5];", "a += subgroupAdd(b);"][: 1 + self.with_subgroups]
        # Where lanes have parted, a change to `u` would let the next barrier part them too.
        return pick(changes + ["u += 3;", "w = w * 3 + u;"] * together + ["x = t + w;"])

    def number(self, together):
        return self.rng.choice(["u", "w", "hidden", *["a", "b", "x", "(a >> 4)"] * (not together)])

    def inner(self, depth, together, exits):
        """Exits of uniform constructs stay out of those that part the lanes."""
        stays = together and self.rng.random() < 0.6
        return stays, lambda more="": self.block(
            depth, 2, stays, exits * (stays == together) + more
        )

    def fork(self, depth, together, exits):
        stays, block = self.inner(depth, together, exits)
        otherwise = f"else {{ {block()} }}" if self.rng.random() < 0.5 else ""
        return f"if ({self.number(stays)} % 3 != 1) {{ {block()} }} {otherwise}"

    def loop(self, depth, together, exits):
        stays, block = self.inner(depth, together, "r" * ("r" in exits))
        self.loops += 1
        k = f"k{self.loops}"
        head = f"for (uint {k} = 0; {k} <= {self.number(stays)} % 4; {k}++)"
        return f"{head} {{ {block('bc')} b += {k}; }}"

    def switch(self, depth, together, exits):
        stays, block = self.inner(depth, together, exits)
        labels = self.rng.sample(["case 0:", "case 1: case 3:", "default:"], 3)
        cases = [f"{each} {block('b')} {self.rng.choice(['break;', ''])}" for each in labels]
        return f"switch ({self.number(stays)} % 5) {{ {' '.join(cases)} }}"
