// Each of these operators is refused: a forward when it loads, and a backward when it is called.
#include "paddle/extension.h"

using paddle::Grad;
using paddle::Tensor;
using Tensors = std::vector<Tensor>;

template <class... Types>
Tensors Kernel(const Tensor&, Types...) { return {}; }
void Nothing(const Tensor&) {}
std::vector<std::vector<int64_t>> Shapes(std::vector<int64_t>, float) { return {}; }

#define FORWARD(name) PD_BUILD_OP(name).Inputs({"X"}).Outputs({"Out"})
#define BACKWARD(name) PD_BUILD_GRAD_OP(name).Inputs({Grad("Out")}).Outputs({Grad("X")})
#define TAKING(...) SetKernelFn(PD_KERNEL(Kernel<__VA_ARGS__>))

FORWARD(extra).Attrs({"axis: int"}).TAKING(int);
BACKWARD(extra).Attrs({"depth: int"}).TAKING(int);

FORWARD(retyped).Attrs({"axis: int"}).TAKING(int);
BACKWARD(retyped).Attrs({"axis: int64_t"}).TAKING(int64_t);

FORWARD(second).TAKING();
BACKWARD(second).TAKING();
PD_BUILD_DOUBLE_GRAD_OP(second)
    .Inputs({Grad(Grad("X"))}).Outputs({Grad(Grad("Out"))}).Attrs({"axis: int"}).TAKING(int);

FORWARD(doubles).Attrs({"scales: std::vector<double>"}).TAKING(std::vector<double>);
FORWARD(unknown).Attrs({"table: Table"}).TAKING(std::pair<int, int>);
FORWARD(untyped).Attrs({"axis"}).TAKING(int);
FORWARD(repeated).Attrs({"axis: int", "axis: int"}).TAKING(int, int);

FORWARD(mismatched).Attrs({"gain: float"}).TAKING(int);
FORWARD(unsigned_gain).Attrs({"gain: int"}).TAKING(unsigned);
FORWARD(too_few).Attrs({"gain: float"}).TAKING();
FORWARD(too_many).TAKING(int);
PD_BUILD_OP(listed).Inputs({paddle::Vec("X")}).Outputs({"Out"}).TAKING();
PD_BUILD_OP(maybe).Inputs({paddle::Optional("X")}).Outputs({"Out"}).TAKING();
FORWARD(silent).SetKernelFn(PD_KERNEL(Nothing));
FORWARD(shaped).Attrs({"axis: int"}).TAKING(int).SetInferShapeFn(PD_INFER_SHAPE(Shapes));
FORWARD(hollow);
PD_BUILD_OP(barren).Inputs({"X"}).TAKING();
FORWARD(misplaced).SetInplaceMap({{"Y", "Out"}}).TAKING();

FORWARD(relu).TAKING();
FORWARD(elementwise_add).TAKING();
FORWARD(fetch).TAKING();

BACKWARD(orphan).TAKING();
FORWARD(stray_input).TAKING();
PD_BUILD_GRAD_OP(stray_input).Inputs({"Y"}).Outputs({Grad("X")}).TAKING();
FORWARD(stray_output).TAKING();
PD_BUILD_GRAD_OP(stray_output).Inputs({"X"}).Outputs({Grad("Y")}).TAKING();
