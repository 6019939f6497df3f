// The macros with which an operator refuses its arguments.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

// Both shorten a build: the function is compiled once, not at each call. The second is for what
// runs seldom, and is compiled for size.
#define OUTBOARD_APART __attribute__((noinline))
#define OUTBOARD_SMALL __attribute__((cold, noinline))

namespace outboard {

// Anything that can be printed, by reference.
struct Part {
  template <class T>
  Part(const T& value) : address(&value), print(print_as<T>) {}
  template <size_t length>
  Part(const char (&characters)[length]) : address(characters), print(nullptr) {}

  template <class T>
  static void print_as(std::ostream& stream, const void* address) {
    stream << *static_cast<const T*>(address);
  }

  const void* address;
  void (*print)(std::ostream&, const void*);
};

OUTBOARD_SMALL inline std::string text(std::initializer_list<Part> parts) {
  std::ostringstream joined;
  for (const Part& part : parts)
    if (part.print) part.print(joined, part.address);
    else joined << static_cast<const char*>(part.address);
  return joined.str();
}

[[noreturn]] OUTBOARD_SMALL inline void fail(std::initializer_list<Part> parts) {
  throw std::runtime_error(text(parts));
}

[[noreturn]] OUTBOARD_SMALL inline void fail_at(const char* file, int line, const char* otherwise,
                                                std::initializer_list<Part> parts) {
  fail({parts.size() ? text(parts) : otherwise, " [", file, ":", line, "]"});
}

// As in Paddle, an argument prints as its own type whatever the letter after the % is.
template <class... Arguments>
std::string format(std::string pattern, const Arguments&... arguments) {
  size_t position = 0;
  for (const std::string& shown : std::initializer_list<std::string>{text({arguments})...}) {
    position = pattern.find('%', position);
    const size_t letter = pattern.find_first_of("cdefgipsux", position);
    if (letter == std::string::npos) break;
    pattern.replace(position, letter + 1 - position, shown);
    position += shown.size();
  }
  return pattern;
}

namespace errors {
#define OUTBOARD_ERROR_KIND(kind)                   \
  template <class... Arguments>                     \
  std::string kind(const Arguments&... arguments) { \
    return format(arguments...);                    \
  }
OUTBOARD_ERROR_KIND(AlreadyExists)
OUTBOARD_ERROR_KIND(External)
OUTBOARD_ERROR_KIND(Fatal)
OUTBOARD_ERROR_KIND(InvalidArgument)
OUTBOARD_ERROR_KIND(InvalidType)
OUTBOARD_ERROR_KIND(NotFound)
OUTBOARD_ERROR_KIND(OutOfRange)
OUTBOARD_ERROR_KIND(PermissionDenied)
OUTBOARD_ERROR_KIND(PreconditionNotMet)
OUTBOARD_ERROR_KIND(ResourceExhausted)
OUTBOARD_ERROR_KIND(Unavailable)
OUTBOARD_ERROR_KIND(Unimplemented)
#undef OUTBOARD_ERROR_KIND
}  // namespace errors
}  // namespace outboard

namespace common {
namespace errors = ::outboard::errors;
}
namespace phi {
namespace errors = ::outboard::errors;
}

#define PD_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), 1)
#define PD_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), 0)

#define PD_THROW(...) ::outboard::fail_at(__FILE__, __LINE__, "it gave up.", {__VA_ARGS__})

#define PD_CHECK(condition, ...)                                                            \
  do {                                                                                      \
    if (PD_UNLIKELY(!(condition)))                                                          \
      ::outboard::fail_at(__FILE__, __LINE__, "`" #condition "` is false.", {__VA_ARGS__}); \
  } while (false)

#define PADDLE_THROW(...) PD_THROW(::outboard::format(__VA_ARGS__))
#define PADDLE_ENFORCE(condition, ...) PD_CHECK(condition, ::outboard::format(__VA_ARGS__))
#define PADDLE_ENFORCE_NOT_NULL(pointer, ...) PADDLE_ENFORCE((pointer) != nullptr, __VA_ARGS__)
#define PADDLE_ENFORCE_EQ(a, b, ...) PADDLE_ENFORCE((a) == (b), __VA_ARGS__)
#define PADDLE_ENFORCE_NE(a, b, ...) PADDLE_ENFORCE((a) != (b), __VA_ARGS__)
#define PADDLE_ENFORCE_LT(a, b, ...) PADDLE_ENFORCE((a) < (b), __VA_ARGS__)
#define PADDLE_ENFORCE_LE(a, b, ...) PADDLE_ENFORCE((a) <= (b), __VA_ARGS__)
#define PADDLE_ENFORCE_GT(a, b, ...) PADDLE_ENFORCE((a) > (b), __VA_ARGS__)
#define PADDLE_ENFORCE_GE(a, b, ...) PADDLE_ENFORCE((a) >= (b), __VA_ARGS__)
