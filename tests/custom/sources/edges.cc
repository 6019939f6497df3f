// Operators that misbehave, or that use the corners of the API. They are for Outboard alone.
#include "paddle/extension.h"

using paddle::DataType;
using paddle::Tensor;
using Shape = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

// As under Paddle, these need no more headers.
static_assert(std::is_same_v<decltype(abs(0.5f)), float> && sizeof(std::map<int, std::mutex>));
static_assert(std::is_same_v<decltype(paddle::float16(1) * paddle::float16(2)), paddle::float16>);

// Returns a copy of x, unless x starts with a number that asks for trouble.
Tensors Moody(const Tensor& x) {
  Tensor out = paddle::assign(x), alias = x;
  switch (static_cast<int>(x.data<float>()[0])) {
    case 1: PD_CHECK(x.numel() < 0, "桨 has ", x.numel(), " elements {0} \x1b[31m");
    case 2: PD_CHECK(x.is_gpu());
    case 3: PD_THROW("thrown with ", x.dtype());
    case 4: PADDLE_ENFORCE_EQ(x.dims().size(), 9, common::errors::Fatal("%d is not %s", 1, "nine"));
    case 5: throw 5;
    case 6: x.data<double>();
    case 7: return {paddle::empty({1L << 30, 1L << 30})};
    case 8: return {};
    case 9: return {Tensor()};
    case 10: return {paddle::empty_like(x, DataType::INT32)};
    case 11: return {paddle::empty({2, 2})};
    case 12: return {x.slice(0, 1)};
    case 13: alias.data<float>()[0] = 0; break;
    case 14: PD_DISPATCH_INTEGRAL_TYPES(x.dtype(), "moody", [] {});
    case 15: return {paddle::empty({-1})};
    case 16: return {x.slice(0, 1L << 40)};
  }
  return {out};
}

PD_BUILD_OP(moody).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Moody));

Tensors Address(const Tensor& x) {
  return {paddle::full({}, reinterpret_cast<int64_t>(x.data()), DataType::INT64)};
}

std::vector<Shape> AddressShape(const Shape& x) {
  PD_CHECK(x.size() == 1, "give a vector");
  return {{}};
}

std::vector<DataType> Int64(DataType) { return {DataType::INT64}; }

PD_BUILD_OP(address)
    .Inputs({"X"})
    .Outputs({"Out"})
    .SetKernelFn(PD_KERNEL(Address))
    .SetInferShapeFn(PD_INFER_SHAPE(AddressShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(Int64));

// None of its results is memory of its own. The last is the input of its first call.
Tensors Share(const Tensor& x, const Tensor& y) {
  static const Tensor first = x;
  Tensor changed = y;
  changed.data<float>()[0] = -1;
  return {x, changed, changed, first};
}

PD_BUILD_OP(share)
    .Inputs({"X", "Y"})
    .Outputs(std::vector<std::string>{"A", "B", "C", "D"})
    .SetKernelFn(PD_KERNEL(Share));

Tensors OnGpu(const Tensor& x);  // In a .cu file that is not given.

// In the manner of Paddle 2.1, with a result through a pointer and dtypes from attributes.
void Narrow(const Tensor& x, double gain, const std::string&, Tensor* out) {
  if (x.is_gpu() || x.place() == paddle::PlaceType::kGPU) OnGpu(x);
  Tensor scaled(paddle::PlaceType::kCPU, x.shape());
  out->reshape(x.shape());
  PD_DISPATCH_FLOATING_AND_HALF_TYPES(x.type(), "narrow", ([&] {
    for (int64_t k = 0; k < x.size(); ++k) {
      scaled.mutable_data<double>(x.place())[k] = x.data<data_t>()[k] * gain;
      out->mutable_data<phi::dtype::float16>()[k] = scaled.data<double>()[k];
    }
  }));
}

std::vector<DataType> NarrowType(DataType, double, const std::string& dtype) {
  return {dtype == "float16" ? DataType::FLOAT16 : DataType::COMPLEX64};
}

PD_BUILD_OP(narrow)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"gain: double", "dtype : std::string"})
    .SetKernelFn(PD_KERNEL(Narrow))
    .SetInferDtypeFn(PD_INFER_DTYPE(NarrowType));

Tensors Count(int64_t step) {
  static int64_t total = 0;
  return {paddle::full({1}, total += step, DataType::INT64)};
}

std::vector<Shape> One() { return {{1}}; }
std::vector<DataType> CountType() { return {DataType::INT64}; }

PD_BUILD_OP(count)
    .Outputs({"Out"})
    .Attrs({"step: int64_t"})
    .SetKernelFn(PD_KERNEL(Count))
    .SetInferShapeFn(PD_INFER_SHAPE(One))
    .SetInferDtypeFn(PD_INFER_DTYPE(CountType));

// rise: exp(x), beside integers that it passes on. Its derivatives read the result.
Tensors Rise(const Tensor& x, const paddle::optional<Tensor>&, const Tensor& steps) {
  return {x.exp(), steps};
}

std::vector<DataType> RiseType(DataType x, DataType, DataType steps) { return {x, steps}; }

Tensors RiseGrad(const Tensor& out, const Tensor& dout, const paddle::optional<Tensor>&) {
  return {out * dout, Tensor(), Tensor()};
}

Tensors RiseGradGrad(const Tensor& out, const Tensor& ddx, const Tensor& dout) {
  return {dout * ddx, out * ddx};
}

PD_BUILD_OP(rise)
    .Inputs({"X", paddle::Optional("Unused"), "Steps"})
    .Outputs({"Out", "StepsOut"})
    .SetKernelFn(PD_KERNEL(Rise))
    .SetInferDtypeFn(PD_INFER_DTYPE(RiseType));

PD_BUILD_GRAD_OP(rise)
    .Inputs({"Out", paddle::Grad("Out"), paddle::Optional(paddle::Grad("StepsOut"))})
    .Outputs({paddle::Grad("X"), paddle::Grad(paddle::Optional("Unused")), paddle::Grad("Steps")})
    .SetKernelFn(PD_KERNEL(RiseGrad));

PD_BUILD_DOUBLE_GRAD_OP(rise)
    .Inputs({"Out", paddle::Grad(paddle::Grad("X")), paddle::Grad("Out")})
    .Outputs({paddle::New(paddle::Grad("Out")), paddle::Grad(paddle::Grad("Out"))})
    .SetKernelFn(PD_KERNEL(RiseGradGrad));

// corner: the top left of an image. Its shape functions are careless in ways that Paddle allows.
std::vector<paddle::Tensor> Corner(const paddle::Tensor& x, const paddle::Tensor&, int size) {
  return {paddle::full({1, 1, size, size}, x.data<float>()[0])};
}

std::vector<paddle::Tensor> CornerGrad(const paddle::Tensor& x, const paddle::Tensor& dout) {
  auto dx = paddle::zeros_like(x);
  dx.data<float>()[0] = dout.numel() * dout.data<float>()[0];
  return {dx};
}

std::vector<std::vector<int64_t>> CornerShape(std::vector<int64_t> x, std::vector<int64_t> rows) {
  return {{rows[0], x[1], x[2], x[3]}};
}

std::vector<std::vector<int64_t>> FirstShape(std::vector<int64_t> x) { return {x}; }

PD_BUILD_OP(corner)
    .Inputs({"X", "Rows"}).Outputs({"Out"}).Attrs({"size: int"})
    .SetKernelFn(PD_KERNEL(Corner)).SetInferShapeFn(PD_INFER_SHAPE(CornerShape));
PD_BUILD_GRAD_OP(corner)
    .Inputs({"X", paddle::Grad("Out")}).Outputs({paddle::Grad("X")})
    .SetKernelFn(PD_KERNEL(CornerGrad)).SetInferShapeFn(PD_INFER_SHAPE(FirstShape));
PD_BUILD_DOUBLE_GRAD_OP(corner)
    .Inputs({"X", "Stray"}).Outputs({paddle::Grad("X")}).SetKernelFn(PD_KERNEL(CornerGrad));
