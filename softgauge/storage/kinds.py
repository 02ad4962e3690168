"""The parts that a stored model may hold.

The names here and the parts' fields are the format: a change to one needs a migration. A class may move or be renamed.
"""

from softgauge.dynamics.equation import Equation, Term
from softgauge.dynamics.kernel import Kernel
from softgauge.dynamics.member import Member
from softgauge.dynamics.practice import BiasedPLS
from softgauge.dynamics.state import Snapshot
from softgauge.dynamics.tracker import Tracker
from softgauge.dynamics.views import Past, Signed, Tags
from softgauge.dynamics.warp import Warp
from softgauge.dynamics.windows import Effect
from softgauge.estimators.auto.blend import Blend
from softgauge.estimators.auto.gaussian_process import GaussianProcess
from softgauge.estimators.auto.views import InputViews, TargetViews
from softgauge.estimators.boosting import BoostedTrees
from softgauge.estimators.formulas import KernelSum, Linear, Neighbours, Networks, Sum
from softgauge.estimators.reduction import Preparation
from softgauge.estimators.rules import FirstColumn, InverseDistance
from softgauge.estimators.trees import MedianOfTrees, Trees
from softgauge.features.dataset import Features
from softgauge.features.lags import LagFeatures
from softgauge.features.ramps import Ramps
from softgauge.model.domain import Domain
from softgauge.model.habits import Habits
from softgauge.model.insight import Driver, Insight
from softgauge.model.intervals import ErrorSpread
from softgauge.model.model import Memory
from softgauge.model.predictor import Adapter, Head, Predictor, TargetLimits
from softgauge.model.replayer import Replayer
from softgauge.model.seen import SeenRows
from softgauge.spares.demand import DemandFeatures
from softgauge.statistics.standard import Standardiser

KINDS: dict[str, type] = {
    "features": Features,
    "lag features": LagFeatures,
    "demand features": DemandFeatures,
    "predictor": Predictor,
    "target limits": TargetLimits,
    "head": Head,
    "adapter": Adapter,
    "preparation": Preparation,
    "standardiser": Standardiser,
    "error spread": ErrorSpread,
    "domain": Domain,
    "memory": Memory,
    "habits": Habits,
    "seen rows": SeenRows,
    # Following a plant through time
    "replayer": Replayer,
    "tracker": Tracker,
    "biased pls": BiasedPLS,
    "past": Past,
    "tags": Tags,
    "effect": Effect,
    "member": Member,
    "warp": Warp,
    "kernel": Kernel,
    "snapshot": Snapshot,
    # For the engineer
    "insight": Insight,
    "driver": Driver,
    "equation": Equation,
    "term": Term,
    "ramps": Ramps,
    "signed": Signed,
    # Formulas
    "linear": Linear,
    "sum": Sum,
    "kernel sum": KernelSum,
    "networks": Networks,
    "neighbours": Neighbours,
    "trees": Trees,
    "median of trees": MedianOfTrees,
    "boosted trees": BoostedTrees,
    "first column": FirstColumn,
    "inverse distance": InverseDistance,
    "gaussian process": GaussianProcess,
    "blend": Blend,
    "input views": InputViews,
    "target views": TargetViews,
}
