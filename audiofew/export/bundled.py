"""Builds the bundled encoder's graphs from its weights: `python -m audiofew.export.bundled`."""

import json
from dataclasses import asdict

from audiofew.embedding.loading import BUNDLED_CONFIG, BUNDLED_ENCODER, get_bundled_graph_path
from audiofew.export.stage_graphs import export_graphs
from audiofew.export.torch_backend import convert_chain
from audiofew.nn.chain import Chain
from audiofew.utils.filesystem import write_atomically


def build_bundled_graphs() -> None:
    chain = Chain.load(BUNDLED_ENCODER).set_tuned(False)
    network = convert_chain(chain)
    for name, graph in export_graphs(chain, network).items():
        write_atomically(get_bundled_graph_path(name), graph)
    write_atomically(BUNDLED_CONFIG, json.dumps(asdict(network.config), indent=1) + "\n")


if __name__ == "__main__":
    build_bundled_graphs()
