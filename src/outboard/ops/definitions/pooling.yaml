# Pooling

- family: Pooling
  operands: {x: Tensor}
  attrs:
    kernel_size: {type: ints, or_tensor: true}
    stride: optional ints
    padding: {type: ints, default: [0]}
    pooling_type: {type: str, default: max, choices: [max, avg]}
    ceil_mode: {type: bool, default: false}
    exclusive: {type: bool, default: true}
    global_pooling: {type: bool, default: false}
    adaptive: {type: bool, default: false}
    data_format: {type: str, default: NCHW, choices: [NCHW, NHWC, NCDHW, NDHWC, AnyLayout]}
    padding_algorithm: {type: str, default: EXPLICIT, choices: [EXPLICIT, SAME, VALID]}
  legacy: {kernel_size: ksize, stride: strides, padding: paddings, defaults: {stride: [1]}}
  pir: {stride: strides, padding: paddings}

- op: pool2d
  family: Pooling
  doc: The maximum or mean of each window. With `adaptive`, kernel_size is the result's size.
  notes: >-
    The stride defaults to the kernel size. ceil_mode keeps windows that lie wholly in the padding:
    their maximum is the lowest float32, and their exclusive mean is NaN. A mean that is not
    exclusive counts the padding, and in a file from Paddle 1 what overhangs it too. An input that falls short
    of the window by less than the stride gives one output; a shorter one is an error, where Paddle
    may give an empty result. An adaptive maximum is refused, because
    Paddle's kernel does not compute one; its API writes max_pool2d_with_index instead. A maximum
    over NaN is NaN, where Paddle's depends on the order of the elements.

- op: pool3d
  family: Pooling
  doc: pool2d in three dimensions.
  attrs: {data_format: {default: NCDHW}}

- family: IndexedPooling
  operands: {x: Tensor}
  attrs:
    kernel_size: ints
    stride: optional ints
    padding: {type: ints, default: [0]}
    ceil_mode: {type: bool, default: false}
    global_pooling: {type: bool, default: false}
    adaptive: {type: bool, default: false}
  results: {out: Tensor, mask: Tensor}
  legacy: {kernel_size: ksize, stride: strides, padding: paddings, defaults: {stride: [1]}}
  pir: {stride: strides, padding: paddings}

- op: max_pool2d_with_index
  family: IndexedPooling
  doc: The maximum of each window, and its int32 position in the flattened image.
  notes: The first of equal elements wins. NaN is skipped. An empty window has position -1.

- op: max_pool3d_with_index
  family: IndexedPooling
  doc: max_pool2d_with_index in three dimensions.

- op: lp_pool2d
  doc: The sum of x ** norm_type over each window, to the power 1 / norm_type.
  operands: {x: Tensor}
  attrs:
    norm_type: float
    kernel_size: {type: ints, or_tensor: true}
    stride: optional ints
    padding: {type: ints, default: [0]}
    ceil_mode: {type: bool, default: false}
    data_format: {type: str, default: NCHW, choices: [NCHW, NHWC]}
    padding_algorithm: {type: str, default: EXPLICIT, choices: [EXPLICIT, SAME, VALID]}
  legacy: {kernel_size: ksize, stride: strides, padding: paddings, defaults: {stride: [1]}}
  pir: {stride: strides, padding: paddings}
  ignored: {exclusive: matters to a mean only}
  fixed: {pooling_type: lp, global_pooling: false, adaptive: false}
  notes: As in Paddle, the elements keep their signs.

- family: FractionalPooling
  operands: {x: Tensor}
  attrs:
    output_size: ints
    kernel_size: {type: ints, default: [0]}
    random_u: {type: float, default: 0.0}
  results: {out: Tensor, mask: Tensor}
  ignored: {return_mask: the positions are computed if something reads them}

- op: fractional_max_pool2d
  family: FractionalPooling
  doc: The maximum of unevenly spaced windows, and its int32 position in the flattened image.
  notes: >-
    With a kernel size of 0 the windows tile the image. `random_u`, from 0 to 1, shifts them. If it
    is 0, each run draws its own.

- op: fractional_max_pool3d
  family: FractionalPooling
  doc: fractional_max_pool2d in three dimensions.

- family: Unpooling
  operands: {x: Tensor, indices: Tensor}
  attrs:
    kernel_size: ints
    stride: optional ints
    padding: {type: ints, default: [0]}
    output_size: {type: optional ints, or_tensor: true}
  legacy: {kernel_size: ksize, stride: strides, padding: paddings, defaults: {stride: [1]}}
  ignored: {data_format: Paddle's kernel takes channels first whatever it says}
  fixed: {unpooling_type: max}

- op: unpool
  family: Unpooling
  doc: Puts each element back at its position from max_pool2d_with_index, among zeros.
  pir: {kernel_size: ksize, stride: strides}
  notes: The window matters only without output_size. Of two elements for one place, the last stays.

- op: unpool3d
  family: Unpooling
  doc: unpool in three dimensions.
  pir: {kernel_size: ksize, stride: strides, padding: paddings}
