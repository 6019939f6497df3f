# Recurrent layers and sequence decoding

- op: rnn
  doc: Layers of LSTM, GRU or simple recurrence over x, which is [time, batch, features].
  operands:
    x: Tensor
    pre_state: Tensors
    weight_list: Tensors
    sequence_length: optional Tensor
  attrs:
    mode: {type: str, default: RNN_TANH, choices: [LSTM, GRU, RNN_TANH, RNN_RELU]}
    num_layers: {type: int, default: 1}
    is_bidirec: {type: bool, default: false}
  results: {out: Tensor, state: Tensors}
  legacy: {x: Input}
  pir:
    operands: [x, pre_state, weight_list, sequence_length, _]
    results: [out, _, state]
  ignored:
    input_size: follows from the weights
    hidden_size: follows from the weights
    dropout_prob: matters to training only
    seed: matters to training only
  notes: >
    `weight_list` holds the input and hidden weights of each layer and direction, then their
    biases in the same order. Past a sequence's length the output is 0 and the state stays.

- op: viterbi_decode
  doc: The score and the tags of the best path through each sequence.
  operands: {potentials: Tensor, transition_params: Tensor, lengths: Tensor}
  attrs:
    include_bos_eos_tag: {type: bool, default: true}
  results: {scores: Tensor, path: Tensor}
  legacy: {potentials: Input, transition_params: Transition, lengths: Length}
  notes: >
    Paths are padded with 0 to the longest of `lengths`. The last row of the transitions is added
    at the start and the row before it at the end, as Paddle's kernel does.
