# Detection: assigning boxes to one another

- op: bipartite_match
  doc: For each column of a matrix, the row that greedy matching gives it or -1, and their entry.
  operands: {dist_mat: Tensor}
  attrs:
    match_type: {type: str, default: bipartite, choices: [bipartite, per_prediction]}
    dist_threshold: {type: float, default: 0.5}
  results: {col_to_row_match_indices: Tensor, col_to_row_match_dist: Tensor}
  notes: >-
    The largest entry is matched first. With per_prediction, a column that is left over takes its
    best row if that reaches the threshold. The matrix is of one image, as tensors carry no LoD.
