#include "paddle/extension.h"

// The positive elements, times a factor. Only the kernel knows how many there are.
std::vector<paddle::Tensor> Scaled(const paddle::Tensor& x, float factor) {
  std::vector<float> kept;
  for (int64_t i = 0; i < x.numel(); ++i)
    if (x.data<float>()[i] > 0) kept.push_back(factor * x.data<float>()[i]);
  auto out = paddle::empty({static_cast<int64_t>(kept.size())}, x.dtype(), x.place());
  std::copy(kept.begin(), kept.end(), out.data<float>());
  return {out};
}

std::vector<std::vector<int64_t>> ScaledShape(const std::vector<int64_t>&) { return {{-1}}; }

PD_BUILD_OP(scaled)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"factor: float"})
    .SetKernelFn(PD_KERNEL(Scaled))
    .SetInferShapeFn(PD_INFER_SHAPE(ScaledShape));
