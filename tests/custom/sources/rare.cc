// Calls the rarer functions of tensors. `x` and `y` are 3 by 4, and `y` is positive.
#include "paddle/extension.h"

namespace pd = paddle::experimental;
using paddle::DataType;
using paddle::Tensor;

// Gives the rank, the sizes and then the elements of each result.
std::vector<Tensor> Rare(const Tensor& x, const Tensor& y) {
  const Tensor row = y.slice(0, 1), mask = x > pd::zeros_like(x), small = pd::tanh(x);
  const Tensor i = (x * 5).cast(DataType::INT32), j = (y * 3 + 1).cast(DataType::INT32);
  const Tensor cube = pd::reshape(x, {2, 3, 2}), places = pd::nonzero(mask);
  const std::vector<Tensor> results = {
#include "rare_calls.inc"
  };
  std::vector<double> all;
  for (const Tensor& result : results) {
    all.push_back(result.shape().size());
    for (int64_t size : result.shape()) all.push_back(size);
    const Tensor wide = result.cast(DataType::FLOAT64);
    all.insert(all.end(), wide.data<double>(), wide.data<double>() + wide.numel());
  }
  Tensor out = pd::empty({static_cast<int64_t>(all.size())}, DataType::FLOAT64);
  std::copy(all.begin(), all.end(), out.data<double>());
  return {out};
}

std::vector<std::vector<int64_t>> Shape(std::vector<int64_t>, std::vector<int64_t>) {
  return {{-1}};
}

PD_BUILD_OP(rare)
    .Inputs({"X", "Y"})
    .Outputs({"Out"})
    .SetKernelFn(PD_KERNEL(Rare))
    .SetInferShapeFn(PD_INFER_SHAPE(Shape));
