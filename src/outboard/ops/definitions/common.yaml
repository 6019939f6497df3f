# What all operator files share. docs/architecture.md explains the keys.

- everywhere:
    ignored:
      op_callstack: a record of the exporting program
      op_device: a record of the exporting program
      op_namescope: a record of the exporting program
      op_role: a record of the exporting program
      op_role_var: a record of the exporting program
      op_dist_attr: a record of the exporting program
      struct_name: a record of the exporting program
      origin_id: a record of the exporting program
      callstack: a record of the exporting program
      chunk_id: a record of the exporting program
      persistable: a record of the exporting program
      is_persistable: a record of the exporting program
      stop_gradient: matters to training only
      trainable: matters to training only
      use_addto: matters to training only
      is_test: Outboard always runs a model as for inference
      place: selects a device or kernel only
      force_cpu: selects a device or kernel only
      use_cudnn: selects a device or kernel only
      use_gpudnn: selects a device or kernel only
      use_mkldnn: selects a device or kernel only
      use_onednn: selects a device or kernel only
      mkldnn_data_type: selects a device or kernel only
      onednn_data_type: selects a device or kernel only
      exhaustive_search: selects a device or kernel only
      workspace_size_MB: selects a device or kernel only
      use_quantizer: is read by quantising back ends only
      with_quant_attr: is read by quantising back ends only
      skip_quant: is read by quantising back ends only
      out_threshold: is read by quantising back ends only
      quantization_type: is read by quantising back ends only
      activation_bits: is read by quantising back ends only
      weight_bits: is read by quantising back ends only
      bit_length: is read by quantising back ends only
      force_fp32_output: is read by quantising back ends only
      Scale_in: is read by quantising back ends only
      Scale_in_eltwise: is read by quantising back ends only
      Scale_out: is read by quantising back ends only
      Scale_weights: is read by quantising back ends only
      Scale_x: is read by quantising back ends only
      Scale_y: is read by quantising back ends only

- family: Unary
  operands: {x: Tensor}
