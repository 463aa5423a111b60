"""The best published figures on the field's standard data sets, with their protocols."""

from typing import NamedTuple

from recsweep.evaluation.protocol import Protocol
from recsweep.evaluation.registry import make_protocol
from recsweep.sweep.storage.record import DataRecord


class Benchmark(NamedTuple):
    size: tuple[int, int, int]
    """Users, items and interactions, by which a copy of the data is recognised."""
    protocol: Protocol
    metrics: tuple[str, ...]
    scores: dict[str, tuple[float | None, ...]]
    """A value for each of `metrics`, or None where it is not known."""
    caveat: str = ""


SOURCES = {
    "SASRec": "blondered/transformer_benchmark, with a sampled softmax",
    "SASRec+": "antklen/sasrec-bert4rec-recsys23, on a filtered ML-1M of 3,416 items",
    "HSTU": "MTandHJ/RecBoard, and on ML-1M Meta's large model",
    "BSARec": "its authors' logs, and on Sports RecBoard's rerun, which is below its paper's",
    "ICSRec": "its README",
    "WEARec": "its repository",
    "ConsRec": "its repository, with item text",
    "WPGRec": "second-hand from arXiv 2604.21305, and unverified",
    "TV-Rec": "second-hand",
    "TIGER": "second-hand, with item text",
    **dict.fromkeys(("A2C", "Policy gradient", "PPO", "DQN", "CQL"), "EasyRL4Rec, one seed"),
}
_NEXT_ITEM = make_protocol(refit=False), ("hr@10", "ndcg@10")
BENCHMARKS = {
    "Beauty": Benchmark(
        (22_363, 12_101, 198_502),
        *_NEXT_ITEM,
        {
            "SASRec": (0.0921, 0.0531),
            "HSTU": (0.0945, 0.0543),
            "BSARec": (0.1008, 0.0611),
            "ICSRec": (0.0959, 0.0578),
            "WEARec": (None, 0.0614),
            "ConsRec": (None, 0.0641),
            "WPGRec": (None, 0.0742),
            "TIGER": (0.0648, 0.0384),
        },
    ),
    "Sports": Benchmark(
        (35_598, 18_357, 296_337),
        *_NEXT_ITEM,
        {
            "SASRec": (0.0569, 0.0314),
            "HSTU": (0.0587, 0.0332),
            "BSARec": (0.0603, 0.0348),
            "ICSRec": (0.0565, 0.0335),
            "WEARec": (None, 0.0367),
            "ConsRec": (None, 0.0372),
            "WPGRec": (None, 0.0401),
            "TIGER": (0.0400, 0.0225),
        },
    ),
    "LastFM": Benchmark(
        (1_090, 3_646, 52_551),
        *_NEXT_ITEM,
        {"BSARec": (0.0807, 0.0435), "TV-Rec": (0.0853, 0.0484), "WEARec": (None, 0.0556)},
    ),
    "ML-1M": Benchmark(
        (6_040, 3_706, 1_000_209),
        *_NEXT_ITEM,
        {
            "SASRec": (0.2929, 0.1684),
            "SASRec+": (0.3159, 0.1857),
            "HSTU": (0.3294, 0.1893),
            "ICSRec": (0.3369, 0.2007),
            "WEARec": (None, 0.1904),
            "WPGRec": (None, 0.2004),
        },
        "On ML-1M, sources order equal times differently, which changes a quarter of the targets.",
    ),
    "Coat": Benchmark(
        (290, 300, 6_960),
        make_protocol(split="interactive", turns=30, quit="boredom"),
        ("return@30",),
        {
            "A2C": (81.8,),
            "Policy gradient": (79.3,),
            "PPO": (73.0,),
            "DQN": (54.4,),
            "CQL": (23.4,),
        },
        "EasyRL4Rec's quit rule looks back less far in turns 5 to 7, which is the easier rule. "
        "Its agents train on other predicted rewards and choose among all items, and each figure "
        "is a mean over the last 25 epochs.",
    ),
}


def find_benchmark(data: DataRecord, protocol: Protocol) -> Benchmark | None:
    """The published figures for exactly this `data` and `protocol`, if there are any."""
    size = (data.users, data.items, data.interactions)
    matches = (
        b for b in BENCHMARKS.values() if b.size == size and b.protocol.is_same_task(protocol)
    )
    return None if data.shuffled and protocol.targets_last_item else next(matches, None)
