# Losses over alignments

- op: warpctc
  doc: The CTC loss of logits [time, batch, classes] and padded labels, as [batch, 1].
  operands:
    {logits: Tensor, label: Tensor, logits_length: optional Tensor, labels_length: optional Tensor}
  attrs:
    blank: {type: int, default: 0}
  legacy: {labels_length: LabelLength, out: Loss}
  ignored: {norm_by_times: matters to training only}
  notes: Both lengths are required. As in Paddle, labels that no alignment fits have a loss of 0.

- op: warprnnt
  doc: The transducer loss of log-probabilities [batch, time, labels + 1, classes].
  operands: {x: Tensor, label: Tensor, input_lengths: Tensor, label_lengths: Tensor}
  attrs:
    blank: {type: int, default: 0}
  legacy: {x: input, label: label, input_lengths: input_lengths, label_lengths: label_lengths, out: loss}
  ignored: {fastemit_lambda: matters to training only}
  notes: Like Paddle's CPU kernel, and unlike its GPU kernel, it applies no softmax.
