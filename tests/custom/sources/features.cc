// An operator for each part of the API. It builds unchanged under Paddle 2.6.2 and 3.3.1.
#include "paddle/extension.h"

using paddle::DataType;
using paddle::Tensor;
using Shape = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

// cube: it has a backward and a double backward.
Tensors Cube(const Tensor& x, float gain) { return {x * x * x * gain}; }

Tensors CubeGrad(const Tensor& x, const Tensor& dout, float gain) {
  return {x * x * dout * (3 * gain)};
}

Tensors CubeGradGrad(const Tensor& x, const Tensor& dout, const Tensor& ddx, float gain) {
  return {x * dout * ddx * (6 * gain), x * x * ddx * (3 * gain)};
}

std::vector<Shape> CubeGradGradShape(const Shape& x, const Shape&, const Shape&) { return {x, x}; }

PD_BUILD_OP(cube)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"gain: float"})
    .SetKernelFn(PD_KERNEL(Cube));

PD_BUILD_GRAD_OP(cube)
    .Inputs({"X", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .Attrs({"gain: float"})
    .SetKernelFn(PD_KERNEL(CubeGrad));

PD_BUILD_DOUBLE_GRAD_OP(cube)
    .Inputs({"X", paddle::Grad("Out"), paddle::Grad(paddle::Grad("X"))})
    .Outputs({paddle::Grad("X"), paddle::Grad(paddle::Grad("Out"))})
    .Attrs({"gain: float"})
    .SetKernelFn(PD_KERNEL(CubeGradGrad))
    .SetInferShapeFn(PD_INFER_SHAPE(CubeGradGradShape));

// grow: x = exp(x) * y in place. Its backward reads X, which by then holds the result.
void Grow(Tensor& x, const Tensor& y) {
  for (int64_t k = 0; k < x.numel(); ++k)
    x.data<float>()[k] = std::exp(x.data<float>()[k]) * y.data<float>()[k];
}

Tensors GrowGrad(const Tensor& x, const Tensor& y, Tensor& dout) {
  auto dy = paddle::empty_like(y);
  for (int64_t k = 0; k < x.numel(); ++k) {
    dout.data<float>()[k] *= x.data<float>()[k];
    dy.data<float>()[k] = dout.data<float>()[k] / y.data<float>()[k];
  }
  return {dy};
}

PD_BUILD_OP(grow)
    .Inputs({"X", "Y"})
    .Outputs({"Out"})
    .SetInplaceMap({{"X", "Out"}})
    .SetKernelFn(PD_KERNEL(Grow));

PD_BUILD_GRAD_OP(grow)
    .Inputs({"X", "Y", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X"), paddle::Grad("Y")})
    .SetInplaceMap({{paddle::Grad("Out"), paddle::Grad("X")}})
    .SetKernelFn(PD_KERNEL(GrowGrad));

// bump: adds 1, 2, ... to a list in place and 10 to an optional tensor, and returns twice x.
Tensors Bump(const Tensor& x, Tensors& list, paddle::optional<Tensor>& extra) {
  for (size_t n = 0; n < list.size(); ++n)
    for (int64_t k = 0; k < list[n].numel(); ++k) list[n].data<float>()[k] += n + 1;
  for (int64_t k = 0; extra && k < extra->numel(); ++k) extra.get().data<float>()[k] += 10;
  return {x + x};
}

std::vector<Shape> BumpShape(const Shape& x, const std::vector<Shape>&,
                             const paddle::optional<Shape>&) {
  return {x};
}

std::vector<DataType> BumpType(const DataType& x, const std::vector<DataType>&,
                               const paddle::optional<DataType>&) {
  return {x};
}

PD_BUILD_OP(bump)
    .Inputs({"X", paddle::Vec("List"), paddle::Optional("Extra")})
    .Outputs({"Twice", paddle::Vec("ListOut"), paddle::Optional("ExtraOut")})
    .SetInplaceMap({{paddle::Vec("List"), paddle::Vec("ListOut")},
                    {paddle::Optional("Extra"), paddle::Optional("ExtraOut")}})
    .SetKernelFn(PD_KERNEL(Bump))
    .SetInferShapeFn(PD_INFER_SHAPE(BumpShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(BumpType));

// join: its shape function adds sizes, and so makes nonsense of -1.
Tensors Join(const Tensors& parts, int axis) { return {paddle::concat(parts, axis)}; }

Tensors JoinGrad(const Tensors& parts, const Tensor& dout) {
  Tensors gradients;
  int64_t row = 0;
  for (const Tensor& part : parts) {
    gradients.push_back(dout.slice(row, row + part.shape()[0]).copy_to(dout.place(), true));
    row += part.shape()[0];
  }
  return gradients;
}

std::vector<Shape> JoinShape(const std::vector<Shape>& parts, int axis) {
  Shape shape = parts[0];
  for (size_t n = 1; n < parts.size(); ++n) shape[axis] += parts[n][axis];
  return {shape};
}

std::vector<DataType> JoinType(const std::vector<DataType>& parts) { return {parts[0]}; }

PD_BUILD_OP(join)
    .Inputs({paddle::Vec("Parts")})
    .Outputs({"Out"})
    .Attrs({"axis: int"})
    .SetKernelFn(PD_KERNEL(Join))
    .SetInferShapeFn(PD_INFER_SHAPE(JoinShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(JoinType));

PD_BUILD_GRAD_OP(join)
    .Inputs({paddle::Vec("Parts"), paddle::Grad("Out")})
    .Outputs({paddle::Grad(paddle::Vec("Parts"))})
    .SetKernelFn(PD_KERNEL(JoinGrad));

// best: the steps that rotated NMS takes. It keeps the rows whose scores are positive, best first.
Tensors Best(const Tensor& rows, const Tensor& scores) {
  PD_CHECK(rows.place() == paddle::CPUPlace() && scores.is_cpu());
  auto order = std::get<1>(paddle::argsort(scores, 0, true));
  const float* first = scores.data<float>();
  const int64_t count = std::count_if(first, first + scores.size(), [](float s) { return s > 0; });
  order = order.slice(0, count);
  return {paddle::gather(rows, order, 0), order.cast(DataType::INT32)};
}

std::vector<Shape> BestShape(Shape rows, Shape) { return {{-1, rows[1]}, {-1}}; }
std::vector<DataType> BestType(DataType rows, DataType) { return {rows, DataType::INT32}; }

PD_BUILD_OP(best)
    .Inputs({"Rows", "Scores"})
    .Outputs({"Kept", "Order"})
    .SetKernelFn(PD_KERNEL(Best))
    .SetInferShapeFn(PD_INFER_SHAPE(BestShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(BestType));

// spell: the bytes of its attributes, so that any change to them shows.
template <class T>
void Append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void Append(std::string& bytes, const std::string& text) { bytes += text + "|"; }

template <class T>
void Append(std::string& bytes, const std::vector<T>& items) {
  for (const T& item : items) Append(bytes, item);
  bytes += ";";
}

template <class... Attributes>
Tensors Spell(const Tensor&, Attributes... attributes) {
  std::string bytes;
  (Append(bytes, attributes), ...);
  auto out = paddle::empty({static_cast<int64_t>(bytes.size())}, DataType::UINT8);
  std::memcpy(out.data(), bytes.data(), bytes.size());
  return {out};
}

std::vector<Shape> AnyLength(const Shape&) { return {{-1}}; }
std::vector<DataType> Bytes(const DataType&) { return {DataType::UINT8}; }

PD_BUILD_OP(spell)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"flag: bool", "small: int", "real: float", "big: int64_t", "text: std::string",
            "smalls: std::vector<int>", "reals: std::vector<float>", "bigs: std::vector<int64_t>",
            "texts: std::vector<std::string>"})
    .SetKernelFn(PD_KERNEL(Spell<const bool&, int, const float&, int64_t, std::string,
                                 std::vector<int>, const std::vector<float>&,
                                 const std::vector<int64_t>&, const std::vector<std::string>&>))
    .SetInferShapeFn(PD_INFER_SHAPE(AnyLength))
    .SetInferDtypeFn(PD_INFER_DTYPE(Bytes));

#ifndef NO_DOUBLE_ATTRIBUTES  // Paddle 2 has none.
PD_BUILD_OP(spell_double)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"wide: double"})
    .SetKernelFn(PD_KERNEL(Spell<double>))
    .SetInferShapeFn(PD_INFER_SHAPE(AnyLength))
    .SetInferDtypeFn(PD_INFER_DTYPE(Bytes));
#endif

// toolbox: the functions of tensors, each flattened into one long result.
Tensors Toolbox(const Tensor& x) {
  namespace more = paddle::experimental;
  const Tensor row = x.slice(0, 1), positive = paddle::abs(x) + 0.5;
  const Tensor flat = paddle::reshape(row, {-1}), stacked = paddle::reshape(x, {0, 1, -1});
  const Tensor ties = paddle::floor(x);
  const Tensors results = {
      x - row, x / positive, -x, paddle::maximum(x, row), paddle::minimum(flat, x),
      more::scale(x, 2.0, 1.0, true), more::scale(x, 2.0, 1.0, false),
      x.exp(), positive.log(), paddle::sqrt(positive), paddle::ceil(x), paddle::sin(x),
      paddle::cos(x), paddle::relu(x), paddle::sigmoid(x), paddle::square(x), paddle::tanh(x),
      more::sum(x), more::sum(x, {0}), more::sum(x, {-1}, x.dtype(), true) * x,
      paddle::matmul(x, x, false, true), paddle::matmul(x, x, true, false), paddle::matmul(x, flat),
      paddle::matmul(flat, x, false, true), paddle::matmul(stacked, x, false, true),
      paddle::concat({x, positive}, 1), more::assign(x), paddle::ones({2}, x.dtype()),
      more::zeros_like(row), more::full_like(row, 7), x.cast(DataType::INT32).cast(x.dtype()),
      ties.cast(DataType::FLOAT16).cast(x.dtype()),
      paddle::gather(x, paddle::full({2}, 1, DataType::INT32), 1),
      std::get<0>(paddle::argsort(x, 0)),
      std::get<1>(paddle::argsort(paddle::reshape(ties, {-1}), 0, true)).cast(x.dtype())};
  Tensors flattened;
  for (const Tensor& result : results) flattened.push_back(paddle::reshape(result, {-1}));
  return {paddle::concat(flattened, 0)};
}

PD_BUILD_OP(toolbox)
    .Inputs({"X"})
    .Outputs({"Out"})
    .SetKernelFn(PD_KERNEL(Toolbox))
    .SetInferShapeFn(PD_INFER_SHAPE(AnyLength));
