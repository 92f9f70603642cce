"""What the network is: the catalog, the weights, the ONNX graph and the STFT around it."""

from stemsep_models.catalog import CATALOG, load_model, model_names
from stemsep_models.model import Graph, Model, ModelError, Network, Samples, Stage, Variant

__all__ = [
    "CATALOG",
    "Graph",
    "Model",
    "ModelError",
    "Network",
    "Samples",
    "Stage",
    "Variant",
    "load_model",
    "model_names",
]
