"""The same tasks in CTranslate2 and ONNX Runtime."""

import pathlib
from collections.abc import Callable
from typing import Any

import ctranslate2
import huggingface_hub
import numpy as np
import onnxruntime
import torch
import transformers

from .tasks import MOE, Task

Runner = Callable[[Task], Callable[[], Any]]
_ONNX = {"sentence-transformers/all-MiniLM-L6-v2": "Xenova/all-MiniLM-L6-v2"}


def _ctranslate2(name: str, model: Any, folder: str, precision: str) -> Runner:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    options = {"compute_type": precision, "intra_threads": torch.get_num_threads()}
    if model.config.model_type == "whisper":
        whisper = ctranslate2.models.Whisper(folder, **options)
        prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
        return lambda task: (
            lambda: whisper.generate(
                ctranslate2.StorageView.from_array(task.inputs.numpy()),
                [prompt] * len(task.inputs),
                beam_size=1,
                max_length=2 * task.new_tokens,  # of which it generates half
                suppress_tokens=[-1, tokenizer.eos_token_id],
            )
        )
    if not model.can_generate():
        encoder = ctranslate2.Encoder(folder, **options)
        return lambda task: lambda: encoder.forward_batch(task.inputs.tolist())
    translates = model.config.is_encoder_decoder
    engine = (ctranslate2.Translator if translates else ctranslate2.Generator)(folder, **options)

    def runner(task: Task) -> Callable[[], Any]:
        tokens = [tokenizer.convert_ids_to_tokens(row) for row in task.inputs.tolist()]
        count = task.new_tokens
        if translates:
            return lambda: engine.translate_batch(
                tokens, beam_size=1, min_decoding_length=count, max_decoding_length=count
            )
        return lambda: engine.generate_batch(
            tokens, min_length=count, max_length=count, include_prompt_in_result=False
        )

    return runner


def _onnx_runtime(repository: str, file: str) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs
    path = huggingface_hub.hf_hub_download(repository, f"onnx/{file}.onnx")
    session = onnxruntime.InferenceSession(path, options)

    def runner(task: Task) -> Callable[[], Any]:
        ids = task.inputs.numpy()
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return lambda: session.run(None, inputs)

    return runner


def peers_of(name: str, model: Any, scratch: pathlib.Path) -> dict[str, Runner]:
    if name == MOE:
        return {}
    folder = ctranslate2.converters.TransformersConverter(name).convert(str(scratch), force=True)
    peers = {
        f"CTranslate2 {precision}": _ctranslate2(name, model, folder, precision)
        for precision in ("float32", "int8")
    }
    if name in _ONNX:
        for precision, file in (("float32", "model"), ("int8", "model_quantized")):
            peers[f"ONNX Runtime {precision}"] = _onnx_runtime(_ONNX[name], file)
    return peers
