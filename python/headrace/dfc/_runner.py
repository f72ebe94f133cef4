"""`ClientRunner`: the vendor's steps, with the vendor's argument names."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from headrace import _core
from headrace._convert import ModelLike, Path, model_source, pack, script_source, text, unpack
from headrace._error import error
from headrace.dfc._arguments import channel_axis_in, check_data_count, names_in, shapes_in
from headrace.dfc._datasets import Array, Dataset, Feeder, load_arrays
from headrace.dfc._definitions import Dims, InferenceContext, States
from headrace.dfc._exceptions import vendor_exceptions, with_help
from headrace.dfc._language import calibration_file, language_hn
from headrace.dfc._messages import Messages
from headrace.dfc._not_offered import MethodsNotOffered, refuse

Hn = dict[str, Any]

# Other packages of the same chip.
_TARGETS = {"hailo8r": "hailo8", "hailo8p": "hailo8"}

_STAGES = {
    InferenceContext.SDK_NATIVE: "native",
    InferenceContext.SDK_FP_OPTIMIZED: "fp_optimized",
    InferenceContext.SDK_QUANTIZED: "quantized",
    InferenceContext.SDK_BIT_EXACT: "quantized",
}


class Context(NamedTuple):
    """What `infer_context` gives and `infer` takes: the model as it was when the context was entered."""

    kind: InferenceContext
    feeder: Feeder


class ClientRunner(MethodsNotOffered):
    """Takes one model through parsing, optimizing and compiling. A step that fails changes nothing."""

    __module__ = "headrace.dfc"

    def __init__(
        self,
        hn: object = None,
        hw_arch: str | None = None,
        har: Path | None = None,
        *,
        har_path: Path | None = None,
    ) -> None:
        if hn is not None:
            refuse("`hn=`", "pass `har=`, or call translate_onnx_model()")
        self._target = None if hw_arch is None else _TARGETS.get(hw_arch, hw_arch)
        self._messages = Messages()
        self._archive: _core.Archive | None = None
        self._language: _core.LanguageModel | None = None  # instead of an archive
        self._state = States.UNINITIALIZED
        self._program: bytes | None = None
        self._calibration: dict[str, Array] = {}
        self._onnx_files: list[bytes] = []
        if path := har or har_path:
            self.load_har(path)

    @property
    def state(self) -> States:
        return self._state

    @property
    def hw_arch(self) -> str:
        model = self._archive or self._language
        return text(model.target()) if model else self._target or "hailo8"

    @property
    def model_name(self) -> str | None:
        model = self._archive or self._language
        return text(model.name()) if model else None

    @property
    def model_script(self) -> str | None:
        scripts = self._archive.scripts() if self._archive else []
        return "\n".join(map(text, scripts)) if scripts else None

    @property
    def hef(self) -> bytes | None:
        """What `compile` last gave, unless the model has changed since. It is no HEF."""
        return self._program

    @vendor_exceptions()
    def translate_onnx_model(
        self,
        model: ModelLike,
        net_name: str | None = None,
        start_node_names: str | Sequence[str] | None = None,
        end_node_names: str | Sequence[str] | None = None,
        net_input_shapes: Mapping[str, Sequence[int]] | Sequence[int] | None = None,
        augmented_path: Path | None = None,
        disable_shape_inference: bool = False,
        disable_rt_metadata_extraction: bool = False,
        net_input_format: Mapping[str, Sequence[Dims]] | None = None,
    ) -> tuple[Hn, dict[str, Array]]:
        """Parses an ONNX model, and returns its layers and weights. Shapes are in the ONNX file's order."""
        self._messages.ignore(
            augmented_path=augmented_path,
            disable_shape_inference=disable_shape_inference,
            disable_rt_metadata_extraction=disable_rt_metadata_extraction,
        )
        archive = _core.Archive.translate(
            *model_source(model),
            self._target,
            net_name or "model",
            names_in(start_node_names),
            names_in(end_node_names),
            shapes_in(net_input_shapes),
            {name: channel_axis_in(dims) for name, dims in (net_input_format or {}).items()},
            self._messages,
        )
        self._adopt(archive)
        if isinstance(model, str | os.PathLike):
            self._onnx_files.append(os.fsencode(os.path.abspath(model)))
        return self.get_hn_dict(), self.get_params()

    @vendor_exceptions()
    def load_har(self, har: Path) -> None:
        """Opens what `save_har` or `headrace parse` wrote, or the float model in one of the vendor's HARs.

        For a language model, give its Hugging Face folder.
        """
        language = _core.LanguageModel.open(os.fsencode(har), self._target, self._messages)
        self._adopt(language or _core.Archive.open(os.fsencode(har), self._target))
        if self._archive and self._archive.was_saved_fp_optimized():
            self._state = States.FP_OPTIMIZED_MODEL

    @vendor_exceptions()
    def load_lora_weights(self, lora_weights_path: Path, lora_adapter_name: str) -> None:
        """Adds a PEFT adapter, as its folder or its .safetensors file, to a language model.

        The compiled program carries it, and `--lora` chooses it by this name.
        """
        if self._language is None:
            advice = "give load_har() its Hugging Face folder first"
            raise error("runner-state", with_help("load_lora_weights() needs a language model", advice))
        path = os.fsencode(lora_weights_path)
        self._adopt(self._language.with_adapter(str(lora_adapter_name), path, self._messages))

    @vendor_exceptions()
    def save_har(
        self, har_path: Path, compilation_only: bool = False, params_serialization: object = None
    ) -> None:
        """Writes a headrace archive, whatever the file's name. The vendor's tools do not read it."""
        self._messages.ignore(compilation_only=compilation_only, params_serialization=params_serialization)
        if language := self._quantized_language("save_har"):
            language.save(os.fsencode(har_path))
        else:
            is_fp_optimized = self._state is States.FP_OPTIMIZED_MODEL
            self._model("save_har").save(os.fsencode(har_path), self._onnx_files, is_fp_optimized)

    @vendor_exceptions()
    def load_model_script(self, model_script: Path, append: bool = False) -> Hn:
        """Takes a script's text or its path, in place of the last one unless `append`. Returns the layers."""
        path, content, _ = script_source(model_script)
        if self._language:
            self._messages.note("argument-ignored", "a model script has no effect on a language model")
        else:
            self._adopt(self._model("load_model_script").with_script(path, content, append, self._messages))
        return self.get_hn_dict()

    @vendor_exceptions()
    def optimize_full_precision(self, calib_data: Dataset | None = None, data_type: object = None) -> None:
        """Applies the model script's changes, in float. That needs no data."""
        if not self._language:
            self._model("optimize_full_precision")
        self._messages.ignore(calib_data=calib_data)
        if self._state is States.HAILO_MODEL:
            self._state = States.FP_OPTIMIZED_MODEL

    @vendor_exceptions()
    def optimize(
        self, calib_data: Dataset | None, data_type: object = None, work_dir: Path | None = None
    ) -> None:
        """Quantizes the model. The data is NHWC, and is raw pixels if the model script normalizes.

        A language model takes a text file, token ids, or None.
        """
        self._messages.ignore(work_dir=work_dir)
        if self._language:
            with calibration_file(self._language, calib_data) as path:
                self._adopt(self._language.optimized(path, self._messages))
            return
        archive = self._model("optimize")
        if calib_data is None:
            raise error("calib-needed", "optimize() needs samples of the model's input")
        samples = self._samples(archive, calib_data, archive.calibration_size(), "calibset_size")
        self._adopt(archive.optimized(pack(samples), self._messages))
        self._calibration = samples

    @vendor_exceptions()
    def analyze_noise(
        self,
        dataset: Dataset,
        data_type: object = None,
        data_count: int | None = None,
        batch_size: int | None = None,
        analyze_mode: object = None,
    ) -> dict[str, float]:
        """Quantizes a copy of the model on this data, and prints the layers that cause most noise.

        Returns the signal-to-noise ratio of each layer's output, in dB.
        """
        archive = self._model("analyze_noise")
        self._messages.ignore(analyze_mode=analyze_mode)
        check_data_count(data_count)
        samples = self._samples(archive, dataset, data_count or archive.calibration_size(), "data_count")
        count = len(next(iter(samples.values())))
        ratios, advice = archive.noise(pack(samples), count, self._messages)
        print(advice, end="")
        return {f"{self.model_name}/{text(layer)}": ratio for layer, ratio in ratios}

    @vendor_exceptions()
    def compile(self) -> bytes:
        """The bytes of a headrace program, for `headrace run` and `headrace.load`. No Hailo chip loads it."""
        model = self._quantized_language("compile") or self._quantized("compile")
        self._program = model.compile(self._messages)
        self._state = States.COMPILED_MODEL
        return self._program

    @vendor_exceptions()
    def export_dfc(
        self,
        folder: Path,
        calib_data: Dataset | None = None,
        *,
        approximate: bool = False,
        split_at: str | Sequence[str] | None = None,
        time_axis: str | None = None,
    ) -> dict[str, Any]:
        """Writes the folder for the vendor's compiler, as `headrace export --to dfc` does.

        The data is as for `optimize`, whose own is used by default. Returns what is in export.json.
        """
        archive = self._model("export_dfc")
        if self._target is None:
            raise error("usage", with_help("the chip must be named", "write ClientRunner(hw_arch=...)"))
        if calib_data is None and not self._calibration:
            advice = "pass calib_data, or call optimize() just before"
            raise error("calib-needed", with_help("export_dfc() needs samples of the model's input", advice))
        samples = self._calibration
        if calib_data is not None:
            samples = self._samples(archive, calib_data, archive.calibration_size(), "calibset_size")
        manifest, summary = archive.export_dfc(
            os.fsencode(folder),
            self._target,
            pack(samples),
            approximate,
            names_in(split_at),
            time_axis,
            self._messages,
        )
        print(summary, end="")
        export: dict[str, Any] = json.loads(manifest)
        return export

    @contextmanager
    def infer_context(
        self,
        inference_context: InferenceContext,
        device_ids: object = None,
        nms_score_threshold: float | None = None,
    ) -> Iterator[Context]:
        """Prepares one form of the model for `infer`."""
        if inference_context == InferenceContext.SDK_HAILO_HW:
            refuse(
                "SDK_HAILO_HW", "headrace drives no chip; SDK_QUANTIZED runs the quantized model on the CPU"
            )
        if inference_context not in _STAGES:
            raise error("usage", f"{inference_context!r} is no InferenceContext")
        self._messages.ignore(device_ids=device_ids)
        stage = _STAGES[inference_context]
        archive = self._quantized("infer_context") if stage == "quantized" else self._model("infer_context")
        with vendor_exceptions():
            session = archive.session(stage, nms_score_threshold, self._messages)
        yield Context(inference_context, Feeder(session))

    @vendor_exceptions()
    def infer(
        self,
        context: Context,
        dataset: Dataset,
        data_type: object = None,
        data_count: int | None = None,
        batch_size: int | None = None,
    ) -> Array | list[Array]:
        """Runs NHWC samples, and gives NHWC floats: one array, or a list if there are several outputs."""
        if not isinstance(context, Context):
            advice = "write `with runner.infer_context(kind) as context: runner.infer(context, data)`"
            raise error("usage", with_help(f"infer() takes a context, not {type(context).__name__}", advice))
        check_data_count(data_count)
        stacks = context.feeder.read(dataset, data_count)
        outputs = context.feeder.run([stack[:data_count] for stack in stacks])
        return outputs[0] if len(outputs) == 1 else outputs

    @vendor_exceptions()
    def get_hn_dict(self) -> Hn:
        """The layers, with their shapes and ONNX nodes. A script's layers appear once it is applied."""
        if self._language:
            return language_hn(self._language)
        is_scripted = self._state is not States.HAILO_MODEL
        hn: Hn = json.loads(self._model("get_hn_dict").hn(is_scripted, self._messages))
        return hn

    get_hn = get_hn_dict

    @vendor_exceptions()
    def get_params(self) -> dict[str, Array]:
        """Copies of the float weights, under keys such as `net/conv1/kernel:0`. Kernels are HWIO."""
        return unpack(self._model("get_params").parameters())

    @vendor_exceptions()
    def load_params(self, params: Path | Mapping[str, ArrayLike]) -> None:
        """Replaces the weights that are named, in a dict or an .npz file like those of `get_params`."""
        archive = self._model("load_params")
        values = load_arrays(params) if isinstance(params, str | os.PathLike) else params
        if not isinstance(values, Mapping):
            raise error("params", f"parameters are a dict or an .npz file, not {type(values).__name__}")
        self._adopt(archive.with_parameters(pack(values), self._messages))

    @vendor_exceptions()
    def model_summary(self) -> None:
        """Prints what `headrace inspect` begins with."""
        language = self._language
        print(
            language.summary() if language else self._model("model_summary").summary(self._messages), end=""
        )

    def _adopt(self, model: _core.Archive | _core.LanguageModel) -> None:
        self._archive = model if isinstance(model, _core.Archive) else None
        self._language = model if isinstance(model, _core.LanguageModel) else None
        self._calibration = {}
        self._state = States.QUANTIZED_MODEL if model.is_quantized() else States.HAILO_MODEL
        self._program = None

    def _model(self, method: str) -> _core.Archive:
        if self._language:
            advice = "compile() it, and open the program with headrace.Assistant, which runs it on the CPU"
            refuse(f"{method}() for a language model", advice)
        if self._archive is None:
            advice = "call translate_onnx_model() or load_har() first"
            raise error(
                "runner-state", with_help(f"{method}() needs a model, and the runner has none", advice)
            )
        return self._archive

    def _quantized(self, method: str) -> _core.Archive:
        archive = self._model(method)
        _expect_quantized(archive, method)
        return archive

    def _quantized_language(self, method: str) -> _core.LanguageModel | None:
        if self._language:
            _expect_quantized(self._language, method)
        return self._language

    def _samples(
        self, archive: _core.Archive, dataset: Dataset, count: int, setting: str
    ) -> dict[str, Array]:
        feeder = Feeder(archive.session("fp_optimized", None, self._messages))
        stacks = feeder.read(dataset, count)
        if len(stacks[0]) > count:
            used = f"using {count} of the {len(stacks[0])} samples"
            self._messages.note("calib-size", f"{used}, spread evenly; `{setting}` takes more")
        return feeder.spread(stacks, count)


def _expect_quantized(model: _core.Archive | _core.LanguageModel, method: str) -> None:
    if not model.is_quantized():
        advice = "call optimize(calib_data) first"
        raise error("runner-state", with_help(f"{method}() needs the quantized model here", advice))
