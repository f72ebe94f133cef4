"""The vendor's enumerations. Each member equals its value, so scripts may compare them with text."""

from enum import Enum


class InferenceContext(str, Enum):
    """Which form of the model `infer` runs."""

    SDK_NATIVE = "sdk_native"  # in float, as it was parsed
    SDK_FP_OPTIMIZED = "sdk_fp_optimized"  # in float, with the model script's changes
    SDK_QUANTIZED = "sdk_quantized"
    SDK_BIT_EXACT = "sdk_bit_exact"  # the same: headrace's integers, which are not the chip's
    SDK_HAILO_HW = "sdk_hailo_hw"  # not offered


class States(str, Enum):
    """How far a runner's model has come."""

    UNINITIALIZED = "uninitialized"
    HAILO_MODEL = "hailo_model"
    FP_OPTIMIZED_MODEL = "fp_optimized_model"
    QUANTIZED_MODEL = "quantized_model"
    COMPILED_MODEL = "compiled_model"


class Dims(str, Enum):
    """The meaning of an axis, for `net_input_format`."""

    BATCH = "batch"
    CHANNELS = "channels"
    HEIGHT = "height"
    WIDTH = "width"


class JoinAction(str, Enum):
    """Here so that a script's imports work: `join` itself is not offered."""

    NONE = "none"
    AUTO_JOIN_INPUTS = "auto_join_inputs"
    AUTO_CHAIN_NETWORKS = "auto_chain_networks"
    CUSTOM = "custom"
