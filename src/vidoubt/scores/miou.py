"""Mean IoU of a forecast, beside that of copying the last frame."""

from torch import Tensor, nn
from torchmetrics.classification import MulticlassJaccardIndex

from vidoubt.arrays import UNLABELLED


class _Jaccard(MulticlassJaccardIndex):
    """Counts unlabelled pixels in a spare row, which is much faster than picking them out."""

    def update(self, preds: Tensor, target: Tensor) -> None:
        classes = self.num_classes
        cells = target.flatten().int() * classes + preds.flatten().int()
        counts = cells.bincount(minlength=(UNLABELLED + 1) * classes)
        self.confmat += counts.view(-1, classes)[:classes]


class MeanIoU(nn.Module):
    """One score for each name that `update` is given, over classes that occur."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        # Under DDP, each process scores the whole validation set, and waits for no other.
        self.scores = {
            name: _Jaccard(classes, sync_on_compute=False) for name in ("miou", "miou_copy_last")
        }
        self._on_device = nn.ModuleDict(self.scores)

    def update(self, target: Tensor, **predictions: Tensor) -> None:
        for name, prediction in predictions.items():
            self.scores[name].update(prediction, target)

    def finish(self) -> dict[str, float]:
        """The scores since the last call."""
        results = {
            name: float(score.compute())
            for name, score in self.scores.items()
            if score.update_called
        }
        for score in self.scores.values():
            score.reset()
        return results
