"""What generated code needs of an operating system, in LLVM's IR. Each defines the same names."""

from __future__ import annotations

from outboard.cpu.frame import MOST_DETAILS
from outboard.runtime.abi import ALIGNMENT


def _call(name: str, count: int, callee: str, arguments: str = "", result: str = "i32") -> str:
    """A function of `count` words, %0 and so on, that passes them or `arguments` to `callee`."""
    own = ", ".join(f"i64 %{k}" for k in range(count))
    types = ", ".join(each.split()[0] for each in (arguments or own).split(",") if each)
    return f"""
declare {result} @{callee}({types})
define {result} @{name}({own}) {{
  %result = call {result} @{callee}({arguments or own})
  ret {result} %result
}}"""


_DETAILS = "".join(
    f"\n  %at{k} = getelementptr i64, ptr %details, i64 {k}\n  %word{k} = load i64, ptr %at{k}"
    for k in range(MOST_DETAILS)
)
_LINUX = [
    _call("allocate", 1, "aligned_alloc", f"i64 {ALIGNMENT}, i64 %0", "i64"),
    _call("deallocate", 1, "free"),
    _call("advise_pages", 3, "madvise"),
    _call("process_id", 0, "getpid"),
    _call("yield_thread", 0, "sched_yield"),
    _call("new_mutex", 1, "pthread_mutex_init", "i64 %0, i64 0"),
    _call("new_condition", 1, "pthread_cond_init", "i64 %0, i64 0"),
    _call("acquire_mutex", 1, "pthread_mutex_lock"),
    _call("release_mutex", 1, "pthread_mutex_unlock"),
    _call("await_condition", 2, "pthread_cond_wait"),
    _call("signal_condition", 1, "pthread_cond_signal"),
    # A worker starts with every signal blocked, since those are the host's. SIG_SETMASK is 2.
    """
declare i32 @sigfillset(ptr)
declare i32 @pthread_sigmask(i32, ptr, ptr)
declare i32 @pthread_create(ptr, ptr, i64, i64)
declare i32 @pthread_setname_np(i64, ptr)
declare i32 @pthread_detach(i64)
@thread_name = private constant [9 x i8] c"outboard\\00"
define i32 @start_thread(i64 %function, i64 %argument) {
  %every = alloca [16 x i64]
  %old = alloca [16 x i64]
  %cell = alloca i64
  call i32 @sigfillset(ptr %every)
  call i32 @pthread_sigmask(i32 2, ptr %every, ptr %old)
  %error = call i32 @pthread_create(ptr %cell, ptr null, i64 %function, i64 %argument)
  call i32 @pthread_sigmask(i32 2, ptr %old, ptr null)
  %has_started = icmp eq i32 %error, 0
  br i1 %has_started, label %started, label %refused
started:
  %thread = load i64, ptr %cell
  call i32 @pthread_setname_np(i64 %thread, ptr @thread_name)
  call i32 @pthread_detach(i64 %thread)
  ret i32 1
refused:
  ret i32 0
}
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
}""",
    f"""
declare i32 @snprintf(i64, i64, i64, ...)
define i32 @format_text(i64 %buffer, i64 %size, i64 %format, i64 %address) {{
  %details = inttoptr i64 %address to ptr{_DETAILS}
  %length = call i32 (i64, i64, i64, ...) @snprintf(i64 %buffer, i64 %size, i64 %format,
      {", ".join(f"i64 %word{k}" for k in range(MOST_DETAILS))})
  ret i32 %length
}}""",
]
_WINDOWS = [
    _call("allocate", 1, "_aligned_malloc", f"i64 %0, i64 {ALIGNMENT}", "i64"),
    _call("deallocate", 1, "_aligned_free"),
    # The heap gives large blocks back by itself, and large pages need a privilege.
    "define i32 @advise_pages(i64 %0, i64 %1, i64 %2) { ret i32 0 }",
    _call("process_id", 0, "GetCurrentProcessId"),
    _call("yield_thread", 0, "SwitchToThread"),
    _call("new_mutex", 1, "InitializeSRWLock"),
    _call("new_condition", 1, "InitializeConditionVariable"),
    _call("acquire_mutex", 1, "AcquireSRWLockExclusive"),
    _call("release_mutex", 1, "ReleaseSRWLockExclusive"),
    _call("await_condition", 2, "SleepConditionVariableSRW", "i64 %0, i64 %1, i32 -1, i32 0"),
    _call("signal_condition", 1, "WakeConditionVariable"),
    # A va_list is an array of words here. The option 2 asks for C99's snprintf.
    _call(
        "format_text", 4, "__stdio_common_vsprintf", "i64 2, i64 %0, i64 %1, i64 %2, i64 0, i64 %3"
    ),
    """
declare i64 @CreateThread(ptr, i64, i64, i64, i32, ptr)
declare i32 @CloseHandle(i64)
define i32 @start_thread(i64 %function, i64 %argument) {
  %thread = call i64 @CreateThread(ptr null, i64 0, i64 %function, i64 %argument, i32 0, ptr null)
  %closed = call i32 @CloseHandle(i64 %thread)
  ret i32 %closed
}
declare i32 @QueryPerformanceCounter(ptr)
declare i32 @QueryPerformanceFrequency(ptr)
define i64 @nanoseconds() {
  %cell = alloca i64
  call i32 @QueryPerformanceFrequency(ptr %cell)
  %rate = load i64, ptr %cell
  call i32 @QueryPerformanceCounter(ptr %cell)
  %ticks = load i64, ptr %cell
  %seconds = udiv i64 %ticks, %rate
  %spare = urem i64 %ticks, %rate
  %whole = mul i64 %seconds, 1000000000
  %scaled = mul i64 %spare, 1000000000
  %rest = udiv i64 %scaled, %rate
  %total = add i64 %whole, %rest
  ret i64 %total
}""",
]
SYSTEM_CALLS = {"linux": "\n".join(_LINUX), "windows": "\n".join(_WINDOWS)}
