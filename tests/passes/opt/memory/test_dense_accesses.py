"""The passes keep the meaning of programs that do little but load and store a few small places."""

import random

from support.ir import parse

from shadir.verify.programs.fuzzing import FuzzCase, Transformation

PASSES = [
    *["copy-prop-vars", "dead-writes", "combine-stores", "widen-loads", "narrow-loads"],
    *["narrow-stores", "constant-variables", "shrink-vector-arrays", "split-array-vars"],
    *["split-var-copies", "lower-var-copies", "remove-dead-variables", "cse", "dce"],
]
FRAME = """
    struct $Data [Block] {
      grid: array<u32x2, 2, stride 8> [Offset(0)]
      hash: u32 [Offset(16)]
    }
    %data = var StorageBuffer $Data [DescriptorSet(0), Binding(0)]
    %private = var Private array<u32x2, 2> = ((1, 2), (3, 4))
    entry GLCompute @main (%data, %private) [LocalSize(1, 1, 1)]
    func @touch() {
      %row = element %private, i32 1
      store %row, (5, 6)
    }
    func @main() {
      %local = var array<u32x2, 2> = ((7, 8), (9, 10))
      %grid = member %data, grid
      %hash = member %data, hash
      %seed = load %hash
      %i = iand %seed, 1
      %j = ixor %i, 1
      BODY
    }"""
ROOTS = ["%local", "%private", "%grid"]


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.roots = self.rng.sample(ROOTS, self.rng.choice([1, 1, 2, 3]))
        self.lines = []

    def value(self, text, type=""):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name}{type and ': ' + type} = {text}")
        return name

    def part(self, whole):
        index = self.rng.choice(["i32 0", "i32 1"] * 3 + ["%i", "%j"])
        return self.value(f"element {whole}, {index}")

    def vector(self):
        return self.part(self.rng.choice(self.roots))

    def number(self):
        if self.rng.random() < 0.4:
            return f"u32 {self.rng.randrange(3)}"
        if self.rng.random() < 0.7:
            return self.value(f"load {self.part(self.vector())}")
        return self.value(f"extract {self.value(f'load {self.vector()}')}, {self.rng.randrange(2)}")

    def condition(self):
        return self.value(f"ieq {self.value(f'iand {self.number()}, 1')}, %i")

    def observe(self, number):
        scaled = self.value(f"imul {self.value('load %hash')}, 31")
        self.lines.append(f"store %hash, {self.value(f'iadd {scaled}, {number}')}")

    def store(self, place, value):
        self.lines.append(f"store {place}, {value}")

    def statement(self, depth, in_loop):
        rng = self.rng
        match rng.randrange(12 if depth else 9):
            case 0 | 1:
                self.store(self.part(self.vector()), self.number())
            case 2:
                pair = self.value(f"construct {self.number()}, {self.number()}", "u32x2")
                self.store(self.vector(), pair)
            case 3:
                place = self.vector()
                old = self.value(f"load {place}")
                self.statement(0, in_loop)
                self.store(place, self.value(f"insert {self.number()}, {old}, {rng.randrange(2)}"))
            case 4:
                place = self.vector()
                for index in range(2):
                    self.store(self.value(f"element {place}, i32 {index}"), self.number())
            case 5:
                self.lines.append(f"copy {rng.choice(ROOTS)}, {rng.choice(self.roots)}")
            case 6:
                leave = f"break if {self.condition()}"
                self.lines.append(leave if in_loop else "call @touch()")
            case 7 | 8:
                self.observe(self.number())
            case 9 | 10:
                self.lines.append(f"if {self.condition()} {{")
                self.block(depth - 1, in_loop)
                self.lines.append("} else {")
                self.block(depth - 1, in_loop)
                self.lines.append("}")
            case 11:
                iterations = f"%iterations{len(self.lines)}"
                self.lines.append(f"loop ({iterations}: u32 = 0) {{")
                self.block(depth - 1, True)
                self.lines.append(f"break if {self.value(f'ieq {iterations}, 2')}")
                self.lines.append("} continuing {")
                self.lines.append(f"repeat {self.value(f'iadd {iterations}, 1')}\n}}")

    def block(self, depth, in_loop):
        for _ in range(self.rng.randrange(1, 3 + 2 * depth)):
            self.statement(depth, in_loop)

    def program(self):
        self.block(2, False)
        for _ in range(3):
            self.observe(self.number())
        return FRAME.replace("BODY", "\n".join(self.lines))


def fault(seed):
    writer = Writer(seed)
    text = writer.program()
    passes = ",".join(writer.rng.sample(PASSES, len(PASSES)) * 2)
    found = FuzzCase(parse(text), seed).fault(Transformation(passes, written_after=True))
    return found and f"{found}\n{passes}\n{text}"


def test_random_orders_of_passes_keep_the_meaning():
    for seed in range(40):
        assert fault(seed) is None
