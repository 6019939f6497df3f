# Simulated quantisation

- family: LinearQuantization
  operands: {x: Tensor, scale: Tensor}
  attrs:
    quant_axis: {type: int, default: -1}
    bit_length: {type: int, default: 8}
    qmax: optional int
    round_type: {type: int, default: 0, choices: [0, 1]}
    only_observer: {type: bool, default: false}
  legacy: {out: "Y", defaults: {quant_axis: 0}}
  pir: {operands: [x, scale, _, _, _]}
  ignored:
    ZeroPoint: Paddle's kernels do not read it
    qmin: Paddle's kernels use -qmax - 1
    InAccum: matters to training only
    InState: matters to training only
    moving_rate: matters to training only

- op: quantize_linear
  family: LinearQuantization
  doc: x * qmax / scale, rounded and clipped. The result is still a float tensor.
  notes: >-
    qmax defaults to 2 ** (bit_length - 1) - 1. A negative quant_axis means one scale for the whole
    tensor. round_type 0 sends ties to the even side and clips to [-qmax - 1, qmax]; 1 sends them
    away from 0 and clips to [-qmax, qmax]. Quantisation to float8 is refused.

- op: dequantize_linear
  family: LinearQuantization
  doc: x * scale / qmax, in the dtype of scale.
  notes: >-
    Paddle 3.3 on a CPU runs `quantize_linear` in its place when the file is PIR. Outboard does
    what the name says.

- family: MeasuredQuantization
  operands: {x: Tensor}
  attrs:
    bit_length: {type: int, default: 8}
    round_type: {type: int, default: 1, choices: [0, 1]}
  results: {out: Tensor, out_scale: Tensor}

- op: fake_quantize_abs_max
  family: MeasuredQuantization
  doc: Quantises as `quantize_linear` does, with max(abs(x)) as the scale, and gives that too.

- op: fake_quantize_dequantize_abs_max
  family: MeasuredQuantization
  doc: The values that survive `fake_quantize_abs_max`, and the scale.

- op: fake_channel_wise_quantize_abs_max
  family: MeasuredQuantization
  doc: Like `fake_quantize_abs_max`, with a scale for each position on quant_axis.
  attrs:
    quant_axis: {type: int, default: 0}
  notes: The scales are always measured from x, even if the file stores some.

- op: fake_channel_wise_quantize_dequantize_abs_max
  family: MeasuredQuantization
  doc: The values that survive `fake_channel_wise_quantize_abs_max`, and the scales.
  attrs:
    quant_axis: {type: int, default: 0}

- family: TrainedQuantization
  operands: {x: Tensor, in_scale: Tensor}
  attrs:
    bit_length: {type: int, default: 8}
    round_type: {type: int, default: 1, choices: [0, 1]}
  pir: {operands: [x, in_scale, _, _]}
  ignored:
    InAccum: matters to training only
    InState: matters to training only
    Iter: matters to training only
    moving_rate: matters to training only
    window_size: matters to training only

- op: fake_quantize_range_abs_max
  family: TrainedQuantization
  doc: Quantises as `quantize_linear` does, with a scale found in training.

- op: fake_quantize_moving_average_abs_max
  family: TrainedQuantization
  doc: Quantises as `quantize_linear` does, with a scale found in training.

- op: fake_quantize_dequantize_moving_average_abs_max
  family: TrainedQuantization
  doc: The values that survive `fake_quantize_moving_average_abs_max`.

- op: moving_average_abs_max_scale
  family: Unary
  doc: x itself. In training it records the range of x.
  pir: {operands: [x, _, _]}
  ignored:
    InAccum: matters to training only
    InState: matters to training only
    moving_rate: matters to training only

- op: fake_dequantize_max_abs
  doc: x * scale / max_range.
  operands: {x: Tensor, scale: Tensor}
  attrs: {max_range: float}

- op: fake_channel_wise_dequantize_max_abs
  doc: Undoes a quantisation by channel and, given a second scale, one of the whole tensor.
  operands: {x: Tensor, scales: Tensors}
  attrs:
    quant_bits: {type: ints, default: [8]}
    quant_axis: {type: int, default: 0}
    x_num_col_dims: {type: int, default: 1}
  notes: With one scale the channels lie on quant_axis; with two, on x_num_col_dims.
