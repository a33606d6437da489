"""Training by Huber's loss, which a spike cannot dominate. Validation is by the squared error."""

from torch import Tensor, nn

from regard.core.host import moved
from regard.tasks.supervised.objective import Objective
from regard.training.loss import Loss

_DELTA = 1.0  # Standard deviations, beyond which an error counts in proportion.


class ForecastObjective(Objective):
    def count_of(self, targets: Tensor) -> int:
        return super().count_of(targets[:, -1] if targets.ndim == 4 else targets)

    def compare(self, outputs: Tensor, targets: Tensor, whole: Tensor | None = None) -> Loss:
        """With a forecast at every step, all of them are learned, and the last is reported."""
        truth = moved(targets, outputs.device)
        known = ~truth.isnan()
        errors = nn.functional.huber_loss(
            outputs, truth.nan_to_num(), reduction="none", delta=_DELTA
        )
        whole = targets if whole is None else whole
        if targets.ndim == 4:
            outputs, targets = outputs[:, -1], targets[:, -1]
        squared = super().compare(outputs.detach(), targets)
        mean = 2 * errors.where(known, 0).sum() / int(whole.isnan().logical_not().sum())
        return Loss(mean * self.count_of(whole), squared.plain, squared.count)
