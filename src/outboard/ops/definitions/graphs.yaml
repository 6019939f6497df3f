# Graphs and segments

- op: send_u_recv
  doc: Sends the row of each edge's source to its destination, and combines what arrives. A node with no edge gets 0.
  operands: {x: Tensor, src_index: Tensor, dst_index: Tensor}
  attrs:
    reduce_op: &reduce_op {type: str, default: SUM, choices: [SUM, MEAN, MAX, MIN]}
    out_size: &out_size {type: int, default: 0, or_tensor: true}
  legacy:
    op: graph_send_recv
    src_index: Src_index
    dst_index: Dst_index
    reduce_op: [reduce_op, pool_type]
    out_size: [Out_size, out_size]
  notes: The result has `out_size` rows if that is positive, and otherwise as many as x.

- op: send_ue_recv
  doc: As `send_u_recv`, but each message is first combined with the edge's row of y.
  operands: {x: Tensor, y: Tensor, src_index: Tensor, dst_index: Tensor}
  attrs:
    message_op: &message_op {type: str, default: ADD, choices: [ADD, MUL]}
    reduce_op: *reduce_op
    out_size: *out_size
  legacy:
    op: graph_send_ue_recv
    src_index: Src_index
    dst_index: Dst_index
    out_size: [Out_size, out_size]

- op: send_uv
  doc: For each edge, its source's row of x combined with its destination's row of y.
  operands: {x: Tensor, y: Tensor, src_index: Tensor, dst_index: Tensor}
  attrs: {message_op: *message_op}
  legacy: {op: graph_send_uv, x: x, y: y, src_index: src_index, dst_index: dst_index, out: out}

- op: segment_pool
  doc: Combines the rows of each segment. The ids are sorted, and one that is skipped gets 0.
  operands: {x: Tensor, segment_ids: Tensor}
  attrs: {pooltype: *reduce_op}

- op: reindex_graph
  doc: Numbers the nodes of x and then their neighbours as they first occur, and gives the edges in those numbers.
  operands: {x: Tensor, neighbors: Tensor, count: Tensor}
  results: {reindex_src: Tensor, reindex_dst: Tensor, out_nodes: Tensor}
  legacy: {op: graph_reindex, reindex_src: Reindex_Src, reindex_dst: Reindex_Dst, out_nodes: Out_Nodes}
  pir: {operands: [x, neighbors, count, _, _]}
  ignored:
    HashTable_Value: is a GPU's working memory
    HashTable_Index: is a GPU's working memory
    flag_buffer_hashtable: is a GPU's working memory
  notes: The nodes of x must be distinct.
