"""A column of text as sentence embeddings, from a model in ONNX form. Such a file holds a graph, never code."""

import json
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.compute.progress import report
from covey.compute.threads import run_blocks
from covey.tables.column import Column
from covey.tables.features.step import Encoded, Step, rounded, words_of
from covey.tables.features.text import unit_length
from covey.tables.source import InputError

GRAPHS = ("onnx/model.onnx", "model.onnx")
POOLING, SETTINGS, TOKENIZER = "1_Pooling/config.json", "sentence_bert_config.json", "tokenizer.json"
PUBLISHER, EXPORTER = "sentence-transformers/", "Xenova/"
MOST_TOKENS = 256  # unless the model states its own limit
BATCH = 16
PROBE = "A covey is a small flock of partridges."


@dataclass(frozen=True)
class EmbeddingStep(Step):
    model: str
    probe: np.ndarray  # the embedding of PROBE, by which the model is recognised later

    kind = "embedding"

    @property
    def width(self) -> int:
        return len(self.probe)

    def is_sound(self) -> bool:
        return self.probe.ndim == 1 and self.width > 0

    def encode(self, column: Column) -> Encoded:
        model = _load(self.model)
        probe = model.embed([PROBE])[0]
        if probe.shape != self.probe.shape or not np.allclose(probe, self.probe, atol=1e-3):
            raise InputError(f"The sentence model {self.model!r} has changed since the clusters were made.")
        words = words_of(column)
        texts = words.drop_nulls().unique().sort()
        vectors = np.vstack([model.embed(texts.to_list()), np.zeros(self.width)] if len(texts) else [0 * probe])
        places = words.replace_strict(texts, range(len(texts)), default=len(texts), return_dtype=pl.Int64)
        present = words.is_not_null().to_numpy()
        return Encoded(vectors[places.to_numpy()], present, present)


def fit_embedding(column: Column, name: str) -> tuple[EmbeddingStep, str]:
    name = str(Path(name).resolve()) if Path(name).is_dir() else str(name)
    model = _load(name)
    return EmbeddingStep(column.name, 1.0, name, model.embed([PROBE])[0]), f"embedded by {model.origin}, at length 1"


class _SentenceModel:
    def __init__(self, folder: Path, graph: Path, origin: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Otherwise the runtime reports its use to its maker.
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self.origin = origin
        tokenizer = Tokenizer.from_file(folder / TOKENIZER)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(_settings(folder / SETTINGS).get("max_seq_length") or MOST_TOKENS)
        self.tokenizer = tokenizer.compile()
        pooling = _settings(folder / POOLING)
        self.pooled = slice(None)
        if pooling.get("pooling_mode_cls_token"):
            self.pooled = slice(1)
        elif not pooling.get("pooling_mode_mean_tokens", True):
            raise ValueError("it pools its tokens neither by their mean nor by the first")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Our own threads share the batches, so their number changes no bit.
        options.log_severity_level = 4
        self.session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def embed(self, texts: list[str]) -> np.ndarray:
        """Texts of equal length share a batch, so that no time goes on padding."""
        tokens = [np.array(self.tokenizer.encode(text).ids, np.int64) for text in texts]
        lengths = np.array([len(ids) for ids in tokens])
        equals = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        batches = [rows[start : start + BATCH] for rows in equals for start in range(0, len(rows), BATCH)]

        def run(start: int, stop: int) -> np.ndarray:
            return np.vstack([self._run(np.stack([tokens[row] for row in rows])) for rows in batches[start:stop]])

        vectors = np.vstack(run_blocks(run, len(batches), cost=1e8, step="embedding texts"))
        return rounded(unit_length(vectors[np.argsort(np.concatenate(batches))]))

    def _run(self, ids: np.ndarray) -> np.ndarray:
        offered = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self.session.run(None, {item.name: offered[item.name] for item in self.session.get_inputs()})[0]
        return output[:, self.pooled].mean(axis=1, dtype=np.float64) if output.ndim == 3 else output.astype(np.float64)


@lru_cache(maxsize=1)
def _load(name: str) -> _SentenceModel:
    report("loading the sentence model", 0, 1)
    try:
        model = _SentenceModel(*_locate(name))
        model.embed([PROBE])
    except ImportError as error:
        raise InputError(f"Embeddings need {error.name}: pip install 'covey[embeddings]'.") from None
    except Exception as error:  # The hub, the tokenizer and the runtime share no narrower class.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load the sentence model {name!r}: {cause:.200}") from error
    return model


def _locate(name: str) -> tuple[Path, Path, str]:
    """The folder of a model's settings, its graph, and where that came from."""
    if Path(name).is_dir():
        folder = Path(name)
    elif Path(name).is_absolute() or name.startswith(".") or name.count("/") > 1:
        raise FileNotFoundError("there is no such folder")
    else:
        name = name if "/" in name else PUBLISHER + name
        folder = _download(name)
    for graph in GRAPHS:
        if (folder / graph).is_file():
            return folder, folder / graph, name
    if name.startswith(PUBLISHER):  # The same weights are exported for Transformers.js.
        return folder, *_locate(EXPORTER + name.removeprefix(PUBLISHER))[1:]
    raise FileNotFoundError(f"it has no {' or '.join(GRAPHS)}; name an ONNX export of it")


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": None, "leave": False})  # on a terminal only

    return Path(snapshot_download(name, allow_patterns=[*GRAPHS, POOLING, SETTINGS, TOKENIZER], tqdm_class=Bar))


def _settings(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}
