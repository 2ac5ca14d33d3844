"""A forecaster: two convolutions over the last few frames."""

from torch import Tensor, nn
from torch.nn import functional


class FrameStack(nn.Module):
    def __init__(self, classes: int, last: int = 3, width: int = 16) -> None:
        super().__init__()
        self.classes, self.last = classes, last
        self.layers = nn.Sequential(
            nn.Conv2d(last * classes, width, kernel_size=7, padding="same"),
            nn.ReLU(),
            nn.Conv2d(width, classes, kernel_size=5, padding="same"),
        )

    def forward(self, frames: Tensor) -> Tensor:
        """From labels (batch, frame, row, col) to the next frame's logits."""
        one_hot = functional.one_hot(frames[:, -self.last :], self.classes).movedim(-1, 2).float()
        # Copying the last frame is a good start.
        return 3 * one_hot[:, -1] + self.layers(one_hot.flatten(1, 2))
