"""An ordinary Relax module, for the passes and schedules of TVM itself."""
