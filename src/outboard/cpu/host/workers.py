"""Generates the code that shares a kernel's tasks among threads.

Each thread has a queue holding one run of the tasks, so that it tends to meet the same data from
kernel to kernel. When its own is empty it takes from the far end of the others', so that a faster
thread meets the same data there too. A ticket is one atomic addition, and a launch cannot end
while a valid ticket is out, so a thread may arrive or leave at any time.
"""

from __future__ import annotations

from collections.abc import Iterator

from outboard.cpu.emit.code import Code, Register
from outboard.cpu.emit.llvm import Function
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, external, number, select
from outboard.cpu.target import Target
from outboard.ir import Dim
from outboard.ir.types import INT64
from outboard.runtime import frame

# The tensor IR has no atomics, and cannot take a function's address.
_SUPPORT = """
declare i32 @run(i64)
declare i32 @assist(i64, i64)
declare i32 @timespec_get(ptr, i32)
define i64 @nanoseconds() {
  %time = alloca [2 x i64]
  call i32 @timespec_get(ptr %time, i32 1)
  %fraction = getelementptr i64, ptr %time, i64 1
  %seconds = load i64, ptr %time
  %rest = load i64, ptr %fraction
  %whole = mul i64 %seconds, 1000000000
  %total = add i64 %whole, %rest
  ret i64 %total
}
define i64 @address_of_run() {
  ret i64 ptrtoint (ptr @run to i64)
}
define i64 @address_of_assist() {
  ret i64 ptrtoint (ptr @assist to i64)
}
define i64 @atomic_add(i64 %address, i64 %amount) {
  %pointer = inttoptr i64 %address to ptr
  %old = atomicrmw add ptr %pointer, i64 %amount acq_rel
  ret i64 %old
}
define i64 @atomic_load(i64 %address) {
  %pointer = inttoptr i64 %address to ptr
  %value = load atomic i64, ptr %pointer acquire, align 8
  ret i64 %value
}
define i32 @atomic_store(i64 %address, i64 %value) {
  %pointer = inttoptr i64 %address to ptr
  store atomic i64 %value, ptr %pointer release, align 8
  ret i32 0
}
"""
# The host may have set any floating-point mode, so a run sets IEEE 754's default (MXCSR 0x1F80, and
# FPCR 0). A kernel may then count denormal numbers as zero (bits 6 and 15), as x86 is slow on them.
_X86 = """
declare void @llvm.x86.sse2.pause()
declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
define i32 @spin_hint() {
  call void @llvm.x86.sse2.pause()
  ret i32 0
}
define i32 @restore_float_mode(i32 %mode) {
  %cell = alloca i32
  store i32 %mode, ptr %cell
  call void @llvm.x86.sse.ldmxcsr(ptr %cell)
  ret i32 0
}
define i32 @enter_float_mode(i64 %flushes) {
  %cell = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %cell)
  %old = load i32, ptr %cell
  %is_exact = icmp eq i64 %flushes, 0
  %new = select i1 %is_exact, i32 8064, i32 40896
  call i32 @restore_float_mode(i32 %new)
  ret i32 %old
}
"""
_AARCH64 = """
declare void @llvm.aarch64.hint(i32)
declare i64 @llvm.aarch64.get.fpcr()
declare void @llvm.aarch64.set.fpcr(i64)
define i32 @spin_hint() {
  call void @llvm.aarch64.hint(i32 1)
  ret i32 0
}
define i32 @restore_float_mode(i32 %mode) {
  %wide = zext i32 %mode to i64
  call void @llvm.aarch64.set.fpcr(i64 %wide)
  ret i32 0
}
define i32 @enter_float_mode(i64 %flushes) {
  %wide = call i64 @llvm.aarch64.get.fpcr()
  call void @llvm.aarch64.set.fpcr(i64 0)
  %old = trunc i64 %wide to i32
  ret i32 %old
}
"""
# A waiting thread gives up its core this often, in case the thread it waits for needs one.
_SPINS_PER_YIELD = 1024
_LOWER_HALF = 2**32 - 1


def _word(base: Vec, code: Code, index: Dim) -> Vec:
    return base + code.integer(index * 8)


def _wait(code: Code, spins: Register) -> None:
    code.call("spin_hint")
    spins.set(spins.get() + 1)
    with code.when((spins.get() % _SPINS_PER_YIELD).equals(0)):
        code.call("sched_yield")


def dispatch_function(kernel_count: int) -> Code:
    """`run_task(kernel, arguments, task, scratch)`, which the pool calls."""
    code = Code(4)
    kernel, *arguments = code.parameters

    def search(numbers: range) -> None:
        if len(numbers) == 1:
            code.call(f"kernel_{numbers[0]}", *arguments)
        elif numbers:
            half = len(numbers) // 2
            for is_lower in code.either(kernel < numbers[half]):
                search(numbers[:half] if is_lower else numbers[half:])

    search(range(kernel_count))
    return code


def _waiting(ticket: Vec) -> Vec:
    """How many tasks a queue holds. Threads that came too late leave that below zero."""
    return (ticket >> 32) - (ticket & _LOWER_HALF)


def _run_in_mode() -> Code:
    """As `run_task`, but the kernel's number is doubled, plus 1 if it flushes denormals."""
    code = Code(4)
    kernel, *arguments = code.parameters
    for flushes in code.either((kernel & 1) > 0):
        mode = code.call("enter_float_mode", 1) if flushes else None
        code.call("run_task", kernel >> 1, *arguments)
        if mode is not None:
            code.call("restore_float_mode", mode)
    return code


def _take_tasks() -> Code:
    """(frame, thread): runs tasks until every queue is empty."""
    code = Code(2)
    base, thread = code.parameters

    def load(index: Dim) -> Vec:
        return external("atomic_load", INT64, _word(base, code, index))

    threads, done = code.name(load(frame.THREADS)), Register(code, number(0))
    with code.loop(threads) as step:
        victim, is_own = code.let(thread + code.integer(step)), code.integer(step).equals(0)
        owner = select(victim < code.integer(threads), victim, victim - code.integer(threads))
        queue = frame.QUEUES + code.name(owner) * frame.LINE
        ticket = Register(code, load(queue))
        with code.repeat_while(_waiting(ticket.live) > 0):
            amount = select(is_own, number(1), -(1 << 32))
            taken = code.call("atomic_add", _word(base, code, queue), amount, returns=INT64)
            with code.when(_waiting(taken) > 0):
                scratch = load(frame.SCRATCH) + thread * load(frame.SCRATCH_STRIDE)
                task = select(is_own, taken & _LOWER_HALF, (taken >> 32) - 1)
                code.call("run_in_mode", load(frame.KERNEL), load(frame.ARGUMENTS), task, scratch)
                done.set(done.get() + 1)
            ticket.set(load(queue))
    with code.when(done.get() > 0):
        code.call("atomic_add", _word(base, code, frame.FINISHED), done.get(), returns=INT64)
    return code


def _share_tasks() -> Code:
    """(frame, kernel, tasks, scratch, scratch_stride): returns when all the tasks are done."""
    code = Code(5)
    base, kernel, tasks, scratch, stride = code.parameters
    words = Memory.at(code, base, INT64)
    threads, count = code.name(words[frame.THREADS]), code.name(tasks)
    with code.when((tasks <= 1) | code.integer(threads).equals(1) | (tasks >= 2**31)):
        with code.loop(count) as task:
            code.call("run_in_mode", kernel, words[frame.ARGUMENTS], task, scratch)
        code.exit()
    words[frame.KERNEL], words[frame.SCRATCH], words[frame.SCRATCH_STRIDE] = kernel, scratch, stride
    finished = code.let(_word(base, code, frame.FINISHED))
    code.call("atomic_store", finished, 0)
    with code.loop(threads) as thread:
        start, end = (
            code.integer((k * count + threads - 1) // threads) for k in (thread, thread + 1)
        )
        queue = _word(base, code, frame.QUEUES + thread * frame.LINE)
        code.call("atomic_store", queue, (end << 32) | start)
    code.call("take_tasks", base, 0)
    spins = Register(code, number(0))
    with code.repeat_while(external("atomic_load", INT64, finished) < tasks):
        _wait(code, spins)
    return code


def timed(code: Code, base: Vec, step: Vec, work: Vec | int) -> Iterator[None]:
    """Yields for the code of a step, whose time and multiply-adds a profile records."""
    totals = Memory.at(code, base, INT64)[frame.PROFILE]
    for is_profiled in code.either(totals > 0):
        start = code.call("nanoseconds", returns=INT64) if is_profiled else None
        yield
        if start is not None:
            entry = Memory.at(code, totals + step * (8 * frame.PROFILE_WORDS), INT64)
            entry[0] += code.call("nanoseconds", returns=INT64) - start
            entry[1] += work
            entry[2] += 1


def _launch() -> Code:
    """As `share_tasks`, then (step, multiply_adds), under which a profile records the launch."""
    code = Code(7)
    *arguments, step, work = code.parameters
    for _ in timed(code, arguments[0], step, work):
        code.call("share_tasks", *arguments)
    return code


def _run() -> Code:
    """(frame): the caller's entry point."""
    code = Code(1)
    (base,), mode = code.parameters, code.call("enter_float_mode", 0)
    code.call("drive", base)
    code.call("atomic_store", _word(base, code, frame.RUNNING), 0)
    code.call("restore_float_mode", mode)
    return code


def _assist() -> Code:
    """(frame, thread): a worker's entry point."""
    code = Code(2)
    (base, thread), mode = code.parameters, code.call("enter_float_mode", 0)
    spins, running = Register(code, number(0)), _word(base, code, frame.RUNNING)
    with code.repeat_while(external("atomic_load", INT64, running) > 0):
        # Watching another's queue would slow its owner down.
        own = _word(base, code, frame.QUEUES + code.name(thread) * frame.LINE)
        with code.when(_waiting(code.call("atomic_load", own, returns=INT64)) > 0):
            code.call("take_tasks", base, thread)
        _wait(code, spins)
    code.call("restore_float_mode", mode)
    return code


def _entry_points() -> Code:
    """Writes their addresses where its argument points. The loader finds only packed functions."""
    code = Code(4)  # (self, arguments, count, result); an argument is a tag and a value.
    table = Memory.at(code, Memory.at(code, code.parameters[1], INT64)[1], INT64)
    for place, name in enumerate(["address_of_run", "address_of_assist"]):
        table[place] = code.call(name, returns=INT64)
    return code


def pool_functions(target: Target) -> dict[str, Function]:
    """They are the same for every model."""
    support = _SUPPORT + (_X86 if target.architecture == "x86_64" else _AARCH64)
    return {
        "take_tasks": _take_tasks().finish(support),
        "run_in_mode": _run_in_mode().finish(),
        "share_tasks": _share_tasks().finish(),
        "launch": _launch().finish(),
        "run": _run().finish(),
        "assist": _assist().finish(),
        "__tvm_ffi_entry_points": _entry_points().finish(),
    }
