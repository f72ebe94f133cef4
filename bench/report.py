"""Results as Markdown tables, printed a row at a time."""

from collections.abc import Sequence

from bench.catalogue import MODELS, Model


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def present(names: Sequence[str], only: Sequence[str]) -> list[Model]:
    """Those of the models that were asked for and are on this machine."""
    models = [MODELS[name] for name in names if not only or name in only]
    for model in models:
        if not model.path.exists():
            print(f"skipping {model.name}: there is no {model.path}; `./dev models` exports it")
    return [model for model in models if model.path.exists()]
