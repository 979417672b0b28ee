"""CLAP's embedder, which also maps descriptions to vectors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from audiofew.embedding import clap
from audiofew.embedding.downloads import CLAP_SOURCE, open_transformers_model
from audiofew.embedding.pretrained import PretrainedEmbedder
from audiofew.embedding.runtimes import EXTRA, ONNX, load_model, require_runtime
from audiofew.errors import InputError
from audiofew.utils.dependencies import require_modules
from audiofew.utils.tensor_file import report_corruption

MAX_TOKEN_COUNT = 77  # as in its training


class ClapEmbedder(PretrainedEmbedder):
    """An embedding is the pooled output, followed by the projection that is aligned with text.

    The text encoder is not part of its state: it is read from the published model when needed.

    Attributes:
        directory: A copy of that model, or None for the Hub's.
    """

    directory: Path | None = None

    def embed_text(self, texts: Sequence[str]) -> np.ndarray:
        """Return (texts, dimension) unit vectors, which are zero outside the projection."""
        feature = "Embedding text"
        require_runtime(ONNX, feature)
        require_modules(feature, "onnx", "tokenizers", extra=EXTRA)
        from tokenizers import Tokenizer

        tokenizer_path = CLAP_SOURCE.get_file("tokenizer.json", self.directory)
        tokenizer = Tokenizer.from_file(str(tokenizer_path))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        token_ids = [tokenizer.encode(text.encode(errors="replace").decode()).ids for text in texts]
        for text, ids in zip(texts, token_ids, strict=True):
            if len(ids) > MAX_TOKEN_COUNT:
                raise InputError(
                    f"text={text[:40]!r}... has {len(ids)} tokens, but CLAP reads {MAX_TOKEN_COUNT}.",
                    parameter="text",
                )
        config, get_weight = open_transformers_model(CLAP_SOURCE, self.directory)
        with report_corruption(tokenizer_path.parent):
            run_model = load_model(ONNX, clap.build_text_graph(config, get_weight))
            rows = [run_model(clap.embed_tokens(config, get_weight, ids))[0] for ids in token_ids]
        return np.pad(rows, ((0, 0), (self.dimension - config["projection_dim"], 0)))
