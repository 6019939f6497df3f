# Checking

- op: assertion
  doc: Stops the run unless the one element of `condition` is true. Gives `condition`.
  operands: {condition: Tensor}
  legacy: {op: assert, condition: Cond}
  pir: {op: assert, operands: [condition, _]}
  ignored: {Data: affects the printed text only, summarize: affects the printed text only}
