"""The host as a GPU, to test the per-thread code where there is none.

Each thread is an LLVM coroutine. In place of a barrier or an exchange between lanes it says what it
waits for and suspends, and a scheduler, which is appended to the module, resumes the threads of one
workgroup in turn. A subgroup runs as far as it can before the next one starts, so that a missing
barrier shows.

On a GPU, lanes that wait for their subgroup at different places would be undefined behaviour. Here
that ends the dispatch with `DIVERGED`.
"""

from __future__ import annotations

from typing import Final

from shadir.codegen.gpu.abi import NUMBER_KINDS, POINTER_KINDS, SUBGROUP_SIZE, KernelABI
from shadir.codegen.gpu.target import ThreadTarget
from shadir.codegen.gpu.writer import ThreadWriter
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import real
from shadir.codegen.llvm.types import F32, I1, I8, I32, I64, POINTER, LLVMType
from shadir.ir.layouts import round_up

# i32 @dispatch(ptr arguments, ptr control). The control is four words: the number of workgroups
# along each axis, and a flag by which the host stops it.
DISPATCH: Final = "shadir.dispatch"
STOP_WORD: Final = 3
# What it returns.
FINISHED, STOPPED, DIVERGED = range(3)

# The states of a thread. From `_AT_EXCHANGE` on, each is one place where it waits for its subgroup.
_READY, _DONE, _AT_BARRIER, _AT_EXCHANGE = range(4)

_THREAD: Final = Ref(I32, "%thread")
_GROUP: Final = [Ref(I32, f"%group.{axis}") for axis in "xyz"]
_CONTROL: Final = Ref(POINTER, "%control")
_STATES: Final = Ref(POINTER, "@shadir.states")
# What the lanes of the running subgroup offer, and what they offered when it last met.
_OFFERED: Final = Ref(POINTER, "@shadir.offered")
_EXCHANGED: Final = Ref(POINTER, "@shadir.exchanged")
_TOKEN: Final = LLVMType("token", "", 0, None, 0)
_NULL: Final = Ref(POINTER, "null")


class HostTarget(ThreadTarget):
    """One object serves one kernel."""

    has_half_fma = False
    max_shared = 1 << 24
    max_stack = 1 << 20

    def __init__(self) -> None:
        super().__init__("the host runtime")
        self._exchanges = 0
        self._handle = _NULL

    def signature(self, abi: KernelABI, parameters: list[str]) -> str:
        listed = ", ".join([*parameters, *map(str, [_THREAD, *_GROUP, _CONTROL])])
        return f"internal ptr @shadir.thread({listed}) presplitcoroutine"

    def begin(self, code: ThreadWriter) -> None:
        identity = code.call(_TOKEN, "llvm.coro.id", constant(I32, 0), _NULL, _NULL, _NULL)
        align, size = [code.call(I64, f"llvm.coro.{each}.i64") for each in ("align", "size")]
        frame = code.call(POINTER, "aligned_alloc", align, size)
        self._handle = code.call(POINTER, "llvm.coro.begin", identity, frame)
        self._wait(code, _READY)

    def end(self, code: ThreadWriter) -> None:
        self._wait(code, _DONE)
        code.do("unreachable")
        code.start("suspended")
        code.declare("declare void @llvm.coro.end(ptr, i1, token)")
        code.do("call void @llvm.coro.end({0}, i1 false, token none)", self._handle)
        code.do("ret {0}", self._handle)

    def poll(self, code: ThreadWriter) -> None:
        stop = code.do("load volatile i32, {0}", code.at(_CONTROL, 4 * STOP_WORD), type=I32)
        code.proceed_if(code.compare("eq", stop, 0), "end", likely=True)

    def _wait(self, code: ThreadWriter, state: int) -> None:
        code.store(_word(code, _STATES, _THREAD), constant(I32, state))
        way = code.call(I8, "llvm.coro.suspend", Ref(_TOKEN, "none"), constant(I1, 0))
        resumed = code.new_label("resumed")
        code.do(f"switch {{0}}, label %suspended [i8 0, label %{resumed}]", way)
        code.start(resumed)

    def thread_id(self, code: ThreadWriter) -> Ref:
        return _THREAD

    def group_id(self, code: ThreadWriter, axis: int) -> Ref:
        return _GROUP[axis]

    def workgroup_barrier(self, code: ThreadWriter, shared_only: bool) -> None:
        self._wait(code, _AT_BARRIER)

    def subgroup_barrier(self, code: ThreadWriter) -> None:
        self._wait(code, _AT_EXCHANGE + self._exchanges)
        self._exchanges += 1

    def _offer(self, code: ThreadWriter, word: Ref) -> None:
        code.store(_word(code, _OFFERED, code.binary("and", _THREAD, SUBGROUP_SIZE - 1)), word)
        self.subgroup_barrier(code)

    def ballot(self, code: ThreadWriter, vote: Ref) -> Ref:
        self._offer(code, code.resize(vote, I32))
        votes = code.load(I32.times(SUBGROUP_SIZE), _EXCHANGED)
        return code.reinterpret(code.compare("ne", votes, 0), I32)

    def shuffle(self, code: ThreadWriter, word: Ref, source: Ref) -> Ref:
        self._offer(code, word)
        return code.load(I32, _word(code, _EXCHANGED, source))

    def approximate(self, code: ThreadWriter, name: str, *operands: Ref) -> Ref:
        if name == "fdiv":
            return code.binary(name, *operands)
        if name == "rsqrt":
            return code.binary("fdiv", real(F32, 1), code.intrinsic("sqrt", *operands))
        return code.intrinsic(name, *operands)


def _word(code: ThreadWriter, array: Ref, index: Ref) -> Ref:
    return code.at(array, code.binary("mul", index, 4))


def runtime(abi: KernelABI) -> str:
    """The scheduler, which takes the arguments packed as a GPU's driver would."""
    fetches, given = [], []
    for n, argument in enumerate(abi.arguments):
        fetches.append(f"%at{n} = getelementptr i8, ptr %arguments, i64 {argument.offset}")
        if argument.kind in POINTER_KINDS + NUMBER_KINDS:
            type = "i64" if argument.kind in NUMBER_KINDS else "ptr addrspace(1)"
            fetches.append(f"%given{n} = load {type}, ptr %at{n}")
            given.append(f"{type} %given{n}, ")
        else:
            given.append(f"ptr byval([{argument.size} x i8]) align {argument.align} %at{n}, ")
    return _RUNTIME.format(
        threads=abi.threads,
        padded=round_up(abi.threads, SUBGROUP_SIZE),
        fetches="\n  ".join(fetches),
        given="".join(given),
    )


# The numbers of states and results are those named above.
_RUNTIME: Final = """
@shadir.states = internal global [{padded} x i32] zeroinitializer
@shadir.handles = internal global [{padded} x ptr] zeroinitializer
@shadir.offered = internal global <32 x i32> zeroinitializer
@shadir.exchanged = internal global <32 x i32> zeroinitializer
declare void @free(ptr)

; Run the subgroup from %first on until each lane is done or at a barrier. False if they part.
define internal i1 @shadir.subgroup(i32 %first) noinline {{
entry:
  %states = getelementptr i32, ptr @shadir.states, i32 %first
  br label %round
round:
  store <32 x i32> zeroinitializer, ptr @shadir.offered
  br label %lane
lane:
  %n = phi i32 [0, %round], [%next, %resumed]
  %thread = add i32 %first, %n
  %state.at = getelementptr i32, ptr %states, i32 %n
  %state = load i32, ptr %state.at
  %is.done = icmp eq i32 %state, 1
  br i1 %is.done, label %resumed, label %resume
resume:
  %handle.at = getelementptr ptr, ptr @shadir.handles, i32 %thread
  %handle = load ptr, ptr %handle.at
  call void @llvm.coro.resume(ptr %handle)
  br label %resumed
resumed:
  %next = add i32 %n, 1
  %more = icmp ult i32 %next, 32
  br i1 %more, label %lane, label %met
met:
  %all = load <32 x i32>, ptr %states, align 4
  %highest = call i32 @llvm.vector.reduce.umax.v32i32(<32 x i32> %all)
  %exchanges = icmp uge i32 %highest, 3
  br i1 %exchanges, label %exchange, label %rest
exchange:
  %offered = load <32 x i32>, ptr @shadir.offered
  store <32 x i32> %offered, ptr @shadir.exchanged
  %lowest = call i32 @llvm.vector.reduce.umin.v32i32(<32 x i32> %all)
  %together = icmp eq i32 %lowest, %highest
  br i1 %together, label %round, label %rest
rest:
  %fine = xor i1 %exchanges, true
  ret i1 %fine
}}

define internal i1 @shadir.workgroup(ptr %arguments, ptr %control, i32 %x, i32 %y, i32 %z) {{
entry:
  {fetches}
  store <{padded} x i32> splat (i32 1), ptr @shadir.states, align 4
  br label %create
create:
  %n = phi i32 [0, %entry], [%next, %create]
  %made = call ptr @shadir.thread({given}i32 %n, i32 %x, i32 %y, i32 %z, ptr %control)
  %made.at = getelementptr ptr, ptr @shadir.handles, i32 %n
  store ptr %made, ptr %made.at
  %next = add i32 %n, 1
  %more = icmp ult i32 %next, {threads}
  br i1 %more, label %create, label %phase
phase:
  br label %subgroup
subgroup:
  %first = phi i32 [0, %phase], [%following, %ran]
  %waited = phi i1 [false, %phase], [%waits, %ran]
  %fine = call i1 @shadir.subgroup(i32 %first)
  br i1 %fine, label %ran, label %release
ran:
  %states.at = getelementptr i32, ptr @shadir.states, i32 %first
  %states = load <32 x i32>, ptr %states.at, align 4
  %highest = call i32 @llvm.vector.reduce.umax.v32i32(<32 x i32> %states)
  %at.barrier = icmp eq i32 %highest, 2
  %waits = or i1 %waited, %at.barrier
  %following = add i32 %first, 32
  %others = icmp ult i32 %following, {threads}
  br i1 %others, label %subgroup, label %barrier
barrier:
  br i1 %waits, label %phase, label %release
release:
  %m = phi i32 [0, %subgroup], [0, %barrier], [%after, %release]
  %handle.at = getelementptr ptr, ptr @shadir.handles, i32 %m
  %handle = load ptr, ptr %handle.at
  call void @free(ptr %handle)
  %after = add i32 %m, 1
  %left = icmp ult i32 %after, {threads}
  br i1 %left, label %release, label %end
end:
  ret i1 %fine
}}

define i32 @shadir.dispatch(ptr %arguments, ptr %control) {{
entry:
  %counts = load <3 x i32>, ptr %control, align 4
  %width = extractelement <3 x i32> %counts, i32 0
  %height = extractelement <3 x i32> %counts, i32 1
  %depth = extractelement <3 x i32> %counts, i32 2
  %stop.at = getelementptr i32, ptr %control, i32 3
  br label %group
group:
  %x = phi i32 [0, %entry], [%next.x, %step]
  %y = phi i32 [0, %entry], [%next.y, %step]
  %z = phi i32 [0, %entry], [%next.z, %step]
  %fine = call i1 @shadir.workgroup(ptr %arguments, ptr %control, i32 %x, i32 %y, i32 %z)
  %stop = load volatile i32, ptr %stop.at
  %stops = icmp ne i32 %stop, 0
  br i1 %stops, label %end, label %judge
judge:
  br i1 %fine, label %step, label %end
step:
  %x.1 = add i32 %x, 1
  %row.ends = icmp eq i32 %x.1, %width
  %next.x = select i1 %row.ends, i32 0, i32 %x.1
  %carry.y = zext i1 %row.ends to i32
  %y.1 = add i32 %y, %carry.y
  %layer.ends = icmp eq i32 %y.1, %height
  %next.y = select i1 %layer.ends, i32 0, i32 %y.1
  %carry.z = zext i1 %layer.ends to i32
  %next.z = add i32 %z, %carry.z
  %ends = icmp eq i32 %next.z, %depth
  br i1 %ends, label %end, label %group
end:
  %result = phi i32 [1, %group], [2, %judge], [0, %step]
  ret i32 %result
}}
"""
