"""Stands in for `paddle.inference`. The names in `__all__` are public; the submodules are not."""

from outboard.inference.config import Config
from outboard.inference.enums import DataType, PlaceType, PrecisionType, get_num_bytes_of_data_type
from outboard.inference.handles import Tensor
from outboard.inference.predictor import Predictor, PredictorPool, create_predictor
from outboard.inference.substitution import get_version, install

__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_version",
    "install",
]
