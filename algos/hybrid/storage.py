"""A fitted `hybrid` as named arrays, and back."""

import json

import numpy as np
import torch

from recsweep.algos.baselines.blend.model import TABLES
from recsweep.algos.common.nested_state import dump_weights, load_weights, strip_prefix
from recsweep.algos.hybrid.config import HybridConfig
from recsweep.algos.hybrid.content import Content
from recsweep.algos.hybrid.evidence import Evidence
from recsweep.algos.hybrid.network import Reranker
from recsweep.algos.hybrid.pipeline import Pipeline, SequenceScorer
from recsweep.algos.hybrid.retrieval import Retriever
from recsweep.algos.sequential.model import SasRec
from recsweep.algos.sparse.tables import dump_table, load_table
from recsweep.core.context import State


def to_state(pipeline: Pipeline, reranker: Reranker | None) -> State:
    evidence = pipeline.evidence
    groups = {f"tables.{name}": dump_table(table) for name, table in evidence.tables.items()}
    groups["embeddings"] = evidence.embeddings
    state = {"counts": evidence.counts, "trends": evidence.trends}
    state["min_readers"] = np.array([evidence.min_readers])
    groups["retriever"] = dump_weights(pipeline.retriever)
    if content := evidence.content:
        # The columns' names are the user's text, so they are data and not the names of arrays.
        state["names"] = np.frombuffer(json.dumps(list(content.vectors)).encode(), np.uint8)
        groups["similar"] = dump_table(content.similar)
        groups |= {f"vectors.{n}": dump_table(v) for n, v in enumerate(content.vectors.values())}
    if reranker:
        groups["reranker"] = dump_weights(reranker)
    if pipeline.sasrec:
        state["sasrec_items"], groups["sasrec"] = (
            pipeline.sasrec.has_item,
            pipeline.sasrec.model.state(),
        )
    return state | {
        f"{group}.{k}": v for group, arrays in groups.items() for k, v in arrays.items()
    }


def from_state(state: State, config: HybridConfig) -> tuple[Pipeline, Reranker | None]:
    content = reranker = sasrec = None
    if "names" in state:
        names = json.loads(state["names"].tobytes())
        parts = {name: strip_prefix(f"vectors.{n}.", state) for n, name in enumerate(names)}
        vectors = {
            name: load_table(p, int(p["columns"].max(initial=-1)) + 1) for name, p in parts.items()
        }
        content = Content(vectors, load_table(strip_prefix("similar.", state)))
    if weights := strip_prefix("reranker.", state):
        with torch.random.fork_rng(devices=[]):  # Loading a model must not advance the global RNG.
            reranker = Reranker(len(weights["mean"]), config.hidden_size)
        load_weights(reranker, weights)
    if config.sasrec and "sasrec_items" in state:
        sasrec = SequenceScorer(SasRec(config.sasrec), state["sasrec_items"])
        sasrec.model.load_state(strip_prefix("sasrec.", state))
    tables = {name: load_table(strip_prefix(f"tables.{name}.", state)) for name in TABLES}
    embeddings, threshold = strip_prefix("embeddings.", state), int(state["min_readers"][0])
    evidence = Evidence(tables, state["counts"], state["trends"], content, embeddings, threshold)
    load_weights(retriever := Retriever(evidence), strip_prefix("retriever.", state))
    return Pipeline(config, evidence, retriever, sasrec), reranker
