"""The typed twins of the names in a spec: `RoPE() + SlidingWindow(256)`.

Each is a frozen value whose fields are the name's arguments. `+` joins parts into a spec, and `str`
gives its text. Their methods are regard's own, but for `Ring.share` and `Ring.join`.
"""

from regard.connectivity.bigbird import BigBird
from regard.connectivity.chunked import Chunked
from regard.connectivity.deepseek_sparse import DeepSeekSparse
from regard.connectivity.dilated import Dilated
from regard.connectivity.local import LocalM, LocalP
from regard.connectivity.longformer import Longformer
from regard.connectivity.lsh import LSH
from regard.connectivity.moba import MoBA
from regard.connectivity.monotonic import Monotonic
from regard.connectivity.native_sparse import NativeSparse
from regard.connectivity.prefix_lm import PrefixLM
from regard.connectivity.roles import Causal, Cross, Full
from regard.connectivity.sliding_window import SlidingWindow
from regard.connectivity.top_k import TopK
from regard.domain.axial import Axial
from regard.domain.cbam import CBAM
from regard.domain.divided_space_time import DividedSpaceTime
from regard.domain.gat import GAT
from regard.domain.gatv2 import GATv2
from regard.domain.graph_transformer import GraphTransformer
from regard.domain.graphormer import Graphormer
from regard.domain.neighbourhood import Neighbourhood
from regard.domain.non_local import NonLocal
from regard.domain.patchtst import PatchTST
from regard.domain.perceiver import Perceiver
from regard.domain.probsparse import ProbSparse
from regard.domain.set_pooling import SetPooling
from regard.domain.squeeze_excite import SqueezeExcite
from regard.domain.swin import Swin
from regard.domain.vit import ViT
from regard.heads.cross_layer import CrossLayer
from regard.heads.grouped_query import GroupedQuery, MultiQuery
from regard.heads.h2o import H2O
from regard.heads.latent import Latent
from regard.heads.multi_head import MultiHead
from regard.heads.quantized_kv import QuantizedKV
from regard.heads.streaming_llm import StreamingLLM
from regard.heads.talking_heads import TalkingHeads
from regard.heads.unprojected import Unprojected
from regard.implementation.chunkwise import Chunkwise
from regard.implementation.flash import Flash
from regard.implementation.paged import PagedKV
from regard.implementation.ring import Ring
from regard.implementation.split_kv import SplitKV
from regard.position.alibi import ALiBi
from regard.position.deberta import DeBERTa
from regard.position.learned import Learned
from regard.position.none import NoPosition
from regard.position.rope import RoPE
from regard.position.rope_nd import RoPEND
from regard.position.rope_scaling import RoPEScaling
from regard.position.shaw import Shaw
from regard.position.sinusoidal import Sinusoidal
from regard.position.t5_bias import T5Bias
from regard.position.transformer_xl import TransformerXL
from regard.scoring.additive import Bahdanau, LuongConcat
from regard.scoring.cosine import Cosine
from regard.scoring.coverage import Coverage
from regard.scoring.differential import Differential
from regard.scoring.forgetting import Forgetting
from regard.scoring.gated_output import GatedOutput
from regard.scoring.learned_sinks import LearnedSinks
from regard.scoring.location_based import LocationBased
from regard.scoring.location_sensitive import LocationSensitive
from regard.scoring.multiplicative import LuongDot, LuongGeneral
from regard.scoring.parameter_free import ParameterFree
from regard.scoring.pointer import Pointer
from regard.scoring.qk_norm import QKNorm
from regard.scoring.scaled_dot import ScaledDot
from regard.scoring.sigmoid import Sigmoid
from regard.scoring.soft_cap import SoftCap
from regard.scoring.softmax import Softmax
from regard.scoring.sparse_normalizers import Entmax, Sparsemax
from regard.scoring.stick_breaking import StickBreaking
from regard.subquadratic.deltanet import DeltaNet
from regard.subquadratic.gated_deltanet import GatedDeltaNet
from regard.subquadratic.gla import GLA
from regard.subquadratic.hybrid import Hybrid
from regard.subquadratic.kimi_delta import KimiDelta
from regard.subquadratic.linear import Linear
from regard.subquadratic.linformer import Linformer
from regard.subquadratic.mamba2 import Mamba2
from regard.subquadratic.nystrom import Nystrom
from regard.subquadratic.performer import Performer
from regard.subquadratic.retention import Retention

__all__ = [
    "CBAM",
    "GAT",
    "GLA",
    "H2O",
    "LSH",
    "ALiBi",
    "Axial",
    "Bahdanau",
    "BigBird",
    "Causal",
    "Chunked",
    "Chunkwise",
    "Cosine",
    "Coverage",
    "Cross",
    "CrossLayer",
    "DeBERTa",
    "DeepSeekSparse",
    "DeltaNet",
    "Differential",
    "Dilated",
    "DividedSpaceTime",
    "Entmax",
    "Flash",
    "Forgetting",
    "Full",
    "GATv2",
    "GatedDeltaNet",
    "GatedOutput",
    "GraphTransformer",
    "Graphormer",
    "GroupedQuery",
    "Hybrid",
    "KimiDelta",
    "Latent",
    "Learned",
    "LearnedSinks",
    "Linear",
    "Linformer",
    "LocalM",
    "LocalP",
    "LocationBased",
    "LocationSensitive",
    "Longformer",
    "LuongConcat",
    "LuongDot",
    "LuongGeneral",
    "Mamba2",
    "MoBA",
    "Monotonic",
    "MultiHead",
    "MultiQuery",
    "NativeSparse",
    "Neighbourhood",
    "NoPosition",
    "NonLocal",
    "Nystrom",
    "PagedKV",
    "ParameterFree",
    "PatchTST",
    "Perceiver",
    "Performer",
    "Pointer",
    "PrefixLM",
    "ProbSparse",
    "QKNorm",
    "QuantizedKV",
    "Retention",
    "Ring",
    "RoPE",
    "RoPEND",
    "RoPEScaling",
    "ScaledDot",
    "SetPooling",
    "Shaw",
    "Sigmoid",
    "Sinusoidal",
    "SlidingWindow",
    "SoftCap",
    "Softmax",
    "Sparsemax",
    "SplitKV",
    "SqueezeExcite",
    "StickBreaking",
    "StreamingLLM",
    "Swin",
    "T5Bias",
    "TalkingHeads",
    "TopK",
    "TransformerXL",
    "Unprojected",
    "ViT",
]
