"""The parts of the vendor's interface that headrace lacks. Each says what to do instead."""

from typing import TYPE_CHECKING, NoReturn

from headrace._error import Error, error
from headrace.dfc._exceptions import with_help


def refuse(what: str, advice: str) -> NoReturn:
    raise error("not-offered", with_help(f"headrace does not offer {what}", advice))


class _NoSuchMethod(Error, AttributeError):
    """An `AttributeError` too, so that `hasattr` and `copy` work."""


class MethodsNotOffered:
    """The base of `ClientRunner`."""

    def translate_tf_model(self, *_: object, **__: object) -> NoReturn:
        refuse("translate_tf_model()", "convert the model with tf2onnx, and call translate_onnx_model()")

    def get_keras_model(self, *_: object, **__: object) -> NoReturn:
        refuse("get_keras_model()", "infer() runs the model, and needs no TensorFlow")

    def get_hn_model(self, *_: object, **__: object) -> NoReturn:
        refuse("get_hn_model()", "get_hn_dict() has the layers, with their names and shapes")

    def set_hn(self, *_: object, **__: object) -> NoReturn:
        refuse("set_hn()", "change the graph with a model script, or in the ONNX file")

    def get_params_statistics(self, *_: object, **__: object) -> NoReturn:
        refuse("get_params_statistics()", "analyze_noise() returns each layer's signal-to-noise ratio")

    def profile(self, *_: object, **__: object) -> NoReturn:
        refuse("profile()", 'call headrace.profile(runner.compile(), output="report.html")')

    def join(self, *_: object, **__: object) -> NoReturn:
        refuse("join()", "merge the ONNX files with onnx.compose, or compile each on its own")

    if not TYPE_CHECKING:  # or a type checker would accept any name

        def __getattr__(self, name: str) -> NoReturn:
            advice = "docs/client-runner.md lists the methods"
            failure = error("not-offered", with_help(f"headrace does not offer ClientRunner.{name}", advice))
            raise _NoSuchMethod(failure.code, str(failure))
