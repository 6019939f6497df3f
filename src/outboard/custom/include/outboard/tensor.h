// Tensors, and the small types that their functions take.
#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "outboard/checks.h"
#include "outboard/dtypes.h"

// Makes a function a template, so that only the operators that call it wait for it to compile.
#define OUTBOARD_ON_DEMAND template <class = void>

namespace outboard {

using Shape = std::vector<int64_t>;

OUTBOARD_SMALL inline std::string show(const Shape& shape) {
  std::ostringstream listed;
  for (size_t axis = 0; axis < shape.size(); ++axis) listed << (axis ? ", " : "") << shape[axis];
  return text({"[", listed.str(), "]"});
}

OUTBOARD_APART inline int64_t product(const Shape& shape, size_t first = 0, size_t end = SIZE_MAX) {
  int64_t total = 1;
  for (size_t axis = first; axis < end && axis < shape.size(); ++axis)
    if (shape[axis] < 0 || __builtin_mul_overflow(total, shape[axis], &total))
      fail({"no tensor can have the shape ", show(shape), "."});
  return total;
}

#ifdef _WIN32
// Outboard frees results with the Universal C Runtime, which a MinGW need not be built for.
// These are declared here since <windows.h> would take names that operators use.
extern "C" void* open_module(const char*) __asm__("LoadLibraryA");
extern "C" void* find_function(void*, const char*) __asm__("GetProcAddress");

template <typename Function>
Function* in_ucrt(const char* name) {
  return reinterpret_cast<Function*>(find_function(open_module("ucrtbase.dll"), name));
}

inline void* allocate_block(size_t alignment, size_t bytes) {
  static const auto allocate = in_ucrt<void*(size_t, size_t)>("_aligned_malloc");
  return allocate(bytes, alignment);
}

inline void free_block(void* block) {
  static const auto release = in_ucrt<void(void*)>("_aligned_free");
  release(block);
}
#else
inline void* allocate_block(size_t alignment, size_t bytes) {
  return std::aligned_alloc(alignment, bytes);
}

inline void free_block(void* block) { std::free(block); }
#endif

// The memory behind tensors. That of an input is the caller's, until something may write to it.
class Block {
 public:
  Block(size_t bytes, const char* loan) : loan_(loan), bytes_(bytes) {
    if (!loan) allocate();
  }
  Block(const Block&) = delete;
  ~Block() { free_block(own_); }

  size_t bytes() const { return bytes_; }
  // As in Outboard's own memory: whole cache lines, and never none.
  size_t capacity() const { return (bytes_ / kLine + 1) * kLine; }
  bool is_lent() const { return !own_; }
  bool differs_from_loan() const { return own_ && loan_ && std::memcmp(own_, loan_, bytes_); }

  const char* read() const { return own_ ? own_ : loan_; }

  char* write() {
    if (is_lent()) allocate();
    return own_;
  }

  // The caller must give `free_block` the result.
  void* release() { return std::exchange(own_, nullptr); }

 private:
  static constexpr size_t kLine = 64;

  OUTBOARD_APART void allocate() {
    if (!(own_ = static_cast<char*>(allocate_block(kLine, capacity())))) throw std::bad_alloc();
    if (loan_) std::memcpy(own_, loan_, bytes_);
  }

  char* own_ = nullptr;
  const char* loan_;
  size_t bytes_;
};

// What the copies of a tensor share.
struct View {
  Shape shape;
  paddle::DataType dtype = paddle::DataType::FLOAT32;
  std::shared_ptr<Block> block;
  size_t offset = 0;
  // Kept by `measure`, since operators ask for them in their inner loops.
  int64_t count = 0;
  size_t bytes = 0;
  bool is_backed = false;

  OUTBOARD_APART void measure() {
    is_backed = false;
    count = product(shape);
    if (__builtin_mul_overflow(count, paddle::SizeOf(dtype), &bytes) || bytes > INT64_MAX)
      throw std::bad_alloc();
    is_backed = block && offset + bytes <= block->bytes();
  }

  OUTBOARD_APART void allocate() {
    block = std::make_shared<Block>(bytes, static_cast<const char*>(nullptr));
    offset = 0;
    is_backed = true;
  }
};

}  // namespace outboard

namespace paddle {

inline constexpr std::nullopt_t none = std::nullopt;

template <class T>
struct optional : std::optional<T> {
  using std::optional<T>::optional;

  bool is_initialized() const { return this->has_value(); }
  const T* get_ptr() const { return *this ? &**this : nullptr; }
  T* get_ptr() { return *this ? &**this : nullptr; }
  const T& get() const { return this->value(); }
  T& get() { return this->value(); }
  const T& get_value_or(const T& fallback) const { return *this ? **this : fallback; }
};

template <class T>
optional<T> make_optional(T value) {
  return optional<T>(std::move(value));
}

enum class AllocationType { UNDEFINED, CPU, GPU, GPUPINNED, XPU, CUSTOM };
enum class PlaceType { kUNK, kCPU, kGPU };

// All of it is known while compiling, so branches for a GPU vanish before they are linked.
class Place {
 public:
  constexpr explicit Place(AllocationType type = AllocationType::UNDEFINED) : type_(type) {}
  constexpr Place(PlaceType type) : type_(static_cast<AllocationType>(type)) {}
  constexpr AllocationType GetType() const { return type_; }
  constexpr int GetDeviceId() const { return 0; }
  std::string DebugString() const { return type_ == AllocationType::CPU ? "Place(cpu)" : "Place"; }

 private:
  AllocationType type_;
};

constexpr bool operator==(Place a, Place b) { return a.GetType() == b.GetType(); }
constexpr bool operator!=(Place a, Place b) { return !(a == b); }
inline std::ostream& operator<<(std::ostream& out, Place at) { return out << at.DebugString(); }

struct CPUPlace : Place {
  constexpr CPUPlace() : Place(AllocationType::CPU) {}
};

struct GPUPlace : Place {
  constexpr explicit GPUPlace(int = 0) : Place(AllocationType::GPU) {}
};

struct DDim : outboard::Shape {
  int size() const { return static_cast<int>(outboard::Shape::size()); }
};

inline std::ostream& operator<<(std::ostream& stream, const DDim& dims) {
  return stream << outboard::show(dims);
}

// A list of integers of any type.
struct IntArray : outboard::Shape {
  IntArray() = default;
  IntArray(std::initializer_list<int64_t> items) : outboard::Shape(items) {}
  template <class T>
  IntArray(const std::vector<T>& items) : outboard::Shape(items.begin(), items.end()) {}
  const outboard::Shape& GetData() const { return *this; }
};

// A number of any type. It holds every int64 exactly.
class Scalar {
 public:
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
  Scalar(T value) : is_integer_(std::is_integral_v<T>) {
    if constexpr (std::is_integral_v<T>) integer_ = value;
    else real_ = value;
  }

  template <class T>
  T to() const {
    return is_integer_ ? static_cast<T>(integer_) : static_cast<T>(real_);
  }

 private:
  bool is_integer_;
  int64_t integer_ = 0;
  double real_ = 0;
};

// A handle: copies share their elements and their shape. Elements are dense, in row-major order.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(const Place& place) : Tensor(place, {}) {}
  Tensor(const Place&, const outboard::Shape& shape) : Tensor(outboard::View{shape}) {}
  OUTBOARD_APART explicit Tensor(const outboard::View& view)
      : view_(std::make_shared<outboard::View>(view)) {
    view_->measure();
  }
  // Out of line, which halves the code of a typical operator.
  OUTBOARD_APART Tensor(const Tensor&) = default;
  OUTBOARD_APART Tensor& operator=(const Tensor&) = default;
  OUTBOARD_APART ~Tensor() = default;

  OUTBOARD_APART outboard::Shape shape() const { return view().shape; }
  DDim dims() const { return {shape()}; }
  int64_t numel() const { return view().count; }
  int64_t size() const { return numel(); }
  DataType dtype() const { return view().dtype; }
  DataType type() const { return dtype(); }

  Place place() const { return CPUPlace(); }
  bool is_cpu() const { return true; }
  bool is_gpu() const { return false; }
  bool is_gpu_pinned() const { return false; }
  bool is_xpu() const { return false; }
  bool is_custom_device() const { return false; }
  bool is_dense_tensor() const { return true; }
  bool is_contiguous() const { return true; }
  Tensor contiguous() const { return *this; }

  bool defined() const { return view_ != nullptr; }
  bool initialized() const { return view_ && view_->block; }
  bool is_initialized() const { return initialized(); }
  bool has_allocation() const { return initialized(); }
  void reset() { view_.reset(); }

  const void* data() const { return backed().block->read() + view_->offset; }
  void* data() { return backed().block->write() + view_->offset; }

  template <class T>
  const T* data() const {
    require(outboard::dtype_of<std::remove_const_t<T>>());
    return static_cast<const T*>(data());
  }

  template <class T>
  T* data() {
    require(outboard::dtype_of<std::remove_const_t<T>>());
    return static_cast<T*>(data());
  }

  // Allocates first, unless the tensor has room for its shape in this type.
  template <class T>
  T* mutable_data(const Place& = CPUPlace()) {
    view().dtype = outboard::dtype_of<T>();
    view_->measure();
    if (!view_->is_backed) view_->allocate();
    return data<T>();
  }

  // Changes the shape alone. A larger one needs `mutable_data` next.
  void reshape(const outboard::Shape& shape) {
    if (!view_) *this = Tensor(CPUPlace());
    view_->shape = shape;
    view_->measure();
  }

  // Rows `begin` to `end`, in the same memory.
  Tensor slice(int64_t begin, int64_t end) const {
    outboard::View part = backed();
    if (part.shape.empty() || begin < 0 || begin > end || end > part.shape[0])
      outboard::fail({"a tensor of shape ", dims(), " has no rows ", begin, " to ", end, "."});
    part.offset += begin * outboard::product(part.shape, 1) * SizeOf(part.dtype);
    part.shape[0] = end - begin;
    return Tensor(part);
  }

  OUTBOARD_APART Tensor copy_to(const Place&, bool /*blocking*/) const {
    Tensor copy(outboard::View{shape(), dtype()});
    copy.view_->allocate();
    std::memcpy(copy.data(), data(), view_->bytes);
    return copy;
  }

  template <class T>
  Tensor copy_to(const Place& place) const {
    return copy_to(place, true);
  }

  void copy_(const Tensor& source, const Place& place, bool blocking) {
    if (initialized() && dtype() == source.dtype() && shape() == source.shape())
      std::memmove(data(), source.data(), view_->bytes);
    else *this = source.copy_to(place, blocking);
  }

  // These are defined with the functions of the same names.
  OUTBOARD_ON_DEMAND Tensor cast(DataType dtype) const;
  OUTBOARD_ON_DEMAND Tensor abs() const;
  OUTBOARD_ON_DEMAND Tensor exp() const;
  OUTBOARD_ON_DEMAND Tensor floor() const;
  OUTBOARD_ON_DEMAND Tensor log() const;

#ifdef OUTBOARD_ALL_HEADERS
#define OUTBOARD_METHOD(name, parameters, ...) OUTBOARD_ON_DEMAND Tensor name parameters const;
#include "outboard/methods.h"
#endif

  // The rest is Outboard's own.
  outboard::View& view() const {
    if (!view_) outboard::fail({"a tensor is used before anything is assigned to it."});
    return *view_;
  }

  bool is_sole_owner() const {
    const auto& block = view().block;
    return view_.use_count() == 1 && block.use_count() == 1 && !block->is_lent() && !view_->offset;
  }

 private:
  outboard::View& backed() const {
    if (!view().is_backed) outboard::fail({"a tensor has no memory yet. Call mutable_data first."});
    return *view_;
  }

  void require(DataType wanted) const {
    if (dtype() != wanted) refuse(wanted);
  }

  [[noreturn]] OUTBOARD_SMALL void refuse(DataType wanted) const {
    outboard::fail({"a tensor of ", dtype(), " is read as ", wanted, "."});
  }

  std::shared_ptr<outboard::View> view_;
};

// Paddle keeps these names in several namespaces, which differ between releases.
namespace experimental {
using namespace ::paddle;
}
namespace platform {
using namespace ::paddle;
namespace errors = ::outboard::errors;
}  // namespace platform

}  // namespace paddle

namespace common {
using paddle::DDim;

template <class T = int64_t>
std::vector<T> vectorize(const DDim& dims) {
  return std::vector<T>(dims.begin(), dims.end());
}

inline int64_t product(const DDim& dims) { return outboard::product(dims); }
}  // namespace common

namespace phi {
using common::product, common::vectorize;
using paddle::AllocationType, paddle::CPUPlace, paddle::GPUPlace, paddle::Place;
using paddle::DataType, paddle::DataTypeToString, paddle::float16, paddle::SizeOf;
using paddle::DDim, paddle::IntArray, paddle::Scalar;

namespace dtype {
using paddle::float16;
}
}  // namespace phi
