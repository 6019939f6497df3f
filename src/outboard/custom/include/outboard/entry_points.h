// What a library exports. custom/native.py is the other side.
#pragma once

#include "outboard/functions.h"
#include "outboard/registry.h"

namespace outboard {

// Text for the caller. It lasts until this thread's next call.
OUTBOARD_SMALL inline int64_t reply(const std::string& answer) {
  thread_local std::string kept;
  kept = answer;
  return reinterpret_cast<int64_t>(kept.c_str());
}

// Call it in a handler.
OUTBOARD_SMALL inline int64_t complaint() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return reply("!there is not enough memory for its tensors. Use a smaller input.");
  } catch (const std::exception& error) {
    return reply(text({"!", error.what()}));
  } catch (const std::string& thrown) {
    return reply(text({"!", thrown}));
  } catch (const char* thrown) {
    return reply(text({"!", thrown}));
  } catch (...) {
    return reply("!it threw something that is no std::exception.");
  }
}

// Compiled models treat denormal numbers as zero. An operator gets the usual arithmetic.
struct KeepDenormals {
#ifdef __SSE__
  const unsigned mode = __builtin_ia32_stmxcsr();
  KeepDenormals() { __builtin_ia32_ldmxcsr(mode & ~0x8040u); }
  ~KeepDenormals() { __builtin_ia32_ldmxcsr(mode); }
#endif
};

OUTBOARD_SMALL inline void invoke(Declaration::Role role, Arguments& arguments, Outcome& outcome) {
  const Function& function = Declaration::all()[arguments.next()]->functions[role];
  function.invoke(function.target, arguments, outcome);
}

// The result that the plan describes next. Its words hold the sizes expected, or -1 for any.
OUTBOARD_SMALL inline Tensor checked_result(Arguments& from, const Tensors& made) {
  Tensor result = made[from.next()];
  const auto dtype = static_cast<DataType>(from.next());
  const int64_t rank = from.next(), is_gradient = from.next();
  const std::string name = read_string(from);
  const Shape expected(from.words + 2, from.words + 2 + rank);
  from.words += 2 + rank;
  if (!result.initialized()) {
    if (!is_gradient) fail({"the kernel gave no tensor for ", name, "."});
    result = paddle::empty(expected, dtype);
    std::memset(result.data(), 0, result.view().bytes);
  }
  const Shape shape = result.shape();
  bool fits = result.dtype() == dtype && shape.size() == expected.size();
  for (int64_t axis = 0; fits && axis < rank; ++axis)
    fits = expected[axis] < 0 || expected[axis] == shape[axis];
  if (!fits)
    fail({"the kernel made ", name, " ", result.dtype(), show(shape), ", but it must be ", dtype,
          show(expected), ". ",
          is_gradient ? "A gradient has the type of its tensor."
                      : "Set shape and dtype functions that agree with the kernel, with -1 for "
                        "a size that depends on the data."});
  return result;
}

// Graphs are pure, so nothing else would see a change to an input. It must be among the results.
OUTBOARD_SMALL inline void settle_loans(Arguments& arguments, const Tensors& results) {
  for (auto& block : arguments.loans) {
    if (block->is_lent()) continue;
    bool is_seen = !block->differs_from_loan();
    for (const Tensor& result : results) is_seen |= result.view().block == block;
    if (!is_seen) fail({"the kernel writes to an input. Declare that with SetInplaceMap."});
    block.reset();
  }
}

OUTBOARD_SMALL inline void run_kernel(Arguments& arguments) {
  Outcome outcome;
  invoke(Declaration::kKernel, arguments, outcome);
  const int64_t inputs = arguments.next(), wanted = arguments.next();
  if (const int64_t given = outcome.tensors.size() - inputs; given != wanted)
    fail({"the kernel gave ", given, " tensors, but its outputs need ", wanted, "."});
  int64_t* words = arguments.words;
  Tensors results(arguments.next());
  for (Tensor& result : results) result = checked_result(arguments, outcome.tensors);
  outcome.tensors.clear();
  settle_loans(arguments, results);
  for (Tensor& result : results)
    if (!result.is_sole_owner() || !result.view().is_backed) result = paddle::assign(result);
  // Nothing can fail from here on, so the caller gets all of the memory or none.
  for (const Tensor& result : results) {
    Block& block = *result.view().block;
    *words++ = reinterpret_cast<int64_t>(block.release());
    *words++ = block.capacity();
    for (int64_t size : result.view().shape) *words++ = size;
  }
}

// `words` holds each input's address and sizes, then room for each result's address, capacity and
// sizes. The caller must `free` the results. Returns 0, or a complaint.
OUTBOARD_SMALL inline int64_t run(const int64_t* plan, int64_t* words) {
  [[maybe_unused]] const KeepDenormals mode;
  try {
    Arguments arguments{plan, words};
    run_kernel(arguments);
    return 0;
  } catch (...) {
    return complaint();
  }
}

// The answer of a shape or dtype function as JSON, or a complaint.
OUTBOARD_SMALL inline int64_t infer(Declaration::Role role, const int64_t* plan) {
  try {
    Arguments arguments{plan};
    Outcome outcome;
    invoke(role, arguments, outcome);
    std::string listed;
    for (const Shape& list : outcome.lists) listed += text({listed.empty() ? "" : ",", show(list)});
    return reply(text({"[", listed, "]"}));
  } catch (...) {
    return complaint();
  }
}

OUTBOARD_SMALL inline int64_t describe() {
  std::string all;
  for (const Declaration* declaration : Declaration::all()) all += declaration->description;
  return reply(all);
}

struct Tagged {
  int64_t tag, word;
};

}  // namespace outboard

#ifdef _WIN32
#define OUTBOARD_VISIBLE dllexport
#else
#define OUTBOARD_VISIBLE visibility("default")
#endif

// Saved models hold libraries with these names and this convention, which are tvm-ffi's.
#define OUTBOARD_EXPORT(name, answer)                                                  \
  extern "C" inline __attribute__((used, OUTBOARD_VISIBLE)) int __tvm_ffi_##name(      \
      void*, [[maybe_unused]] const outboard::Tagged* arguments, int32_t,              \
      outboard::Tagged* result) {                                                      \
    *result = {1, answer};                                                             \
    return 0;                                                                          \
  }

OUTBOARD_EXPORT(describe, outboard::describe())
OUTBOARD_EXPORT(infer, outboard::infer(static_cast<outboard::Declaration::Role>(arguments[0].word),
                                       reinterpret_cast<const int64_t*>(arguments[1].word)))
OUTBOARD_EXPORT(address_of_run, reinterpret_cast<int64_t>(&outboard::run))
#undef OUTBOARD_EXPORT
