"""Other programs that run a published translator, each called as its manual advises for speed."""

import importlib
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

import torch

from regard.data.batches import padded
from regard.data.published import PublishedVocabulary
from regard.studies.bench.cases.published import in_transformers

Tokens = list[list[int]]
# From whole sources, the beam and the cap on new tokens, to outputs with no start or end.
Engine = Callable[[Tokens, int, int], Tokens]


def with_transformers(model: str, vocabulary: PublishedVocabulary) -> Engine:
    network = in_transformers(model, "AutoModelForSeq2SeqLM")

    @torch.inference_mode()
    def search(sources: Tokens, beam: int, cap: int) -> Tokens:
        tokens, mask = padded(sources, vocabulary.pad)
        found = network.generate(
            input_ids=tokens,
            attention_mask=mask.long(),
            do_sample=False,
            num_beams=beam,
            max_new_tokens=cap,
            **({"early_stopping": True, "length_penalty": 1.0} if beam > 1 else {}),
        )
        end = vocabulary.ends[0]
        return [row[: [*row, end].index(end)] for row in found[:, 1:].tolist()]

    return search


def with_ctranslate2(
    model: str, vocabulary: PublishedVocabulary, numbers: str = "float32"
) -> Engine:
    library = importlib.import_module("ctranslate2")
    importlib.import_module("transformers")  # Its converter reads the model with that.
    with TemporaryDirectory() as folder:
        library.converters.TransformersConverter(model).convert(folder, force=True)
        translator = library.Translator(
            folder, compute_type=numbers, inter_threads=1, intra_threads=torch.get_num_threads()
        )
    token_of = {vocabulary.name_of(token): token for token in range(len(vocabulary))}

    def search(sources: Tokens, beam: int, cap: int) -> Tokens:
        found = translator.translate_batch(
            [[vocabulary.name_of(token) for token in tokens] for tokens in sources],
            beam_size=beam,
            length_penalty=1.0,
            max_input_length=0,
            max_decoding_length=cap,
        )
        return [[token_of.get(name, vocabulary.pad) for name in f.hypotheses[0]] for f in found]

    return search


Make = Callable[[str, PublishedVocabulary], Engine]
PEERS: dict[str, Make] = {"transformers": with_transformers, "CTranslate2": with_ctranslate2}
INT8_PEERS: dict[str, Make] = {"CTranslate2": partial(with_ctranslate2, numbers="int8")}
