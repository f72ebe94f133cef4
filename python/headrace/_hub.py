"""Language models by their name on the Hugging Face hub."""

import os
import re

from headrace._convert import ModelLike
from headrace._error import error

_FILE_ENDINGS = (".onnx", ".hra", ".hrp", ".har", ".hef", ".gguf", ".pt", ".safetensors", ".tflite")
_NEEDED_FILES = ["*.json", "*.jinja", "model*.safetensors"]


def _is_hub_name(name: str) -> bool:
    """A mistyped path should get an error about a file, and should not be sent anywhere."""
    return (
        re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII) is not None
        and not name.lower().endswith(_FILE_ENDINGS)
        and not os.path.lexists(os.path.dirname(name))
    )


def from_hub(model: ModelLike, settings: dict[str, object]) -> ModelLike:
    """Fetches "owner/name", and gives its folder. That is called by a hash, so `settings` get the name."""
    if not isinstance(model, str) or not _is_hub_name(model):
        return model
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        advice = "to fetch it from the Hugging Face hub, `pip install huggingface_hub`"
        raise error("hub", f"there is no folder `{model}`\n  help: {advice}") from None
    try:
        folder: str = snapshot_download(model, allow_patterns=_NEEDED_FILES)
    except Exception as reason:  # Its errors have no common base, and differ between versions.
        raise error("hub", f"there is no folder `{model}`, and the hub did not give it: {reason}") from reason
    if settings.get("net_name") is None:
        settings["net_name"] = os.path.basename(model)
    return folder
