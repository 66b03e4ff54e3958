"""Store every patient's explanation in a page, compactly. web/scripts/store.js reads it back.

Everything is gzip in base64, so no name, cell or reply can end the element that holds it.
"""

import base64
import gzip
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from itertools import islice
from typing import Any

import numpy as np

from ruledx.explanation.batch import ListPerPatient, Shape, ValuePerPatient
from ruledx.explanation.record import ModelPart

_CHUNK = 250
# The replies' size limit. Beyond `_REPLY_PATIENTS` patients, it grows in proportion to them.
_REPLY_BYTES, _REPLY_PATIENTS = 20_000_000, 14_000
_LEAST_KEPT = 40
_CUT = "\n[Cut to keep this report small. `ruledx explain --json` gives the whole text.]\n"
# Prompts share most of their lines. Each is stored once, since gzip finds only nearby repeats.
_PIECE = re.compile(r"[^\n;]*[\n;]|[^\n;]+")


def pack(shape: Shape, patients: int, models: Iterable[ModelPart | None]) -> dict[str, str]:
    """The text of each element, by its id. `models` are the language model's parts, in order."""
    arrays = _Arrays()
    outline = {"shape": arrays.outline(shape), "leaves": arrays.leaves, "chunk_size": _CHUNK}
    chunks = _chunks(iter(models), _REPLY_BYTES / min(max(patients, 1), _REPLY_PATIENTS))
    return {
        "shape": _json(outline),
        "arrays": _compressed(arrays.buffer, level=2),
        **{f"model-{place}": chunk for place, chunk in enumerate(chunks)},
    }


class _Arrays:
    """Moves the arrays of a shape into one buffer, each once however often it is used."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        self.leaves: list[Shape] = []
        self._places: dict[ValuePerPatient, int] = {}
        self._codes: dict[int, dict[str, int]] = {}

    def outline(self, shape: Any) -> Any:
        match shape:
            case ValuePerPatient():
                return {"$each": self._leaf(shape)}
            case ListPerPatient(items, marks):
                bits = np.packbits(marks.T, axis=1, bitorder="little")
                start = self._append(bits)
                return {"$some": self.outline(list(items)), "start": start, "stride": bits.shape[1]}
            case dict():
                return {key: self.outline(part) for key, part in shape.items()}
            case list():
                return [self.outline(part) for part in shape]
        return self.outline(vars(shape)) if is_dataclass(shape) else shape

    def _leaf(self, each: ValuePerPatient) -> int:
        array = id(each.codes)
        if array not in self._codes:
            width = np.min_scalar_type(len(each.choices)).itemsize
            start = self._append(each.codes.astype(f"<u{width}"))
            self._codes[array] = {"start": start, "width": width, "length": len(each.codes)}
        if each not in self._places:
            self._places[each] = len(self.leaves)
            self.leaves.append({"choices": each.choices, **self._codes[array]})
        return self._places[each]

    def _append(self, array: np.ndarray) -> int:
        self.buffer += bytes(-len(self.buffer) % 4)  # a typed array must be aligned
        start = len(self.buffer)
        self.buffer += array.tobytes()
        return start


def _chunks(models: Iterator[Any], share: float) -> Iterator[str]:
    """Pack the model's parts in chunks. `share` is the size limit for one patient, in bytes."""
    while chunk := list(islice(models, _CHUNK)):
        pieces: dict[str, int] = {}
        for message in (message for model in chunk if model for message in model["prompt"]):
            found = _PIECE.findall(message["content"])
            message["content"] = [pieces.setdefault(piece, len(pieces)) for piece in found]
        yield _within({"models": chunk, "pieces": list(pieces)}, share * _CHUNK)


def _within(chunk: dict[str, Any], size: float) -> str:
    """If the replies do not fit in `size`, the middle of the longest ones is cut out."""
    models = [model for model in chunk["models"] if model]
    votes = [vote for model in models for vote in (*model["votes"], model.get("follow_up")) if vote]
    texts = [(vote, "reason", vote["reason"]) for vote in votes]
    texts += [(x["words"], "text", x["words"]["text"]) for x in models if x.get("words")]
    texts += [(reply, "text", reply["text"]) for vote in votes for reply in vote["replies"]]
    kept = max((len(text) for _, _, text in texts), default=0) // 2
    while len(packed := _json(chunk)) > size and kept > _LEAST_KEPT:
        kept = max(_LEAST_KEPT, int(kept * min(0.8, size / len(packed))))
        for holder, key, text in texts:
            if len(text) > 2 * kept + len(_CUT):
                holder[key] = text[:kept] + _CUT + text[-kept:]
    return packed


def _json(content: Any) -> str:
    text = json.dumps(content, separators=(",", ":"), allow_nan=False, default=vars)
    return _compressed(text.encode(), level=5)


def _compressed(content: bytes | bytearray, level: int) -> str:
    return base64.b64encode(gzip.compress(content, level, mtime=0)).decode()
