"""A softmax whose result does not depend on the number of threads."""

from torch import Tensor


def softmax(logits: Tensor, dim: int) -> Tensor:
    """Except along the last axis, torch's own rounds differently where a thread's share ends."""
    if logits.requires_grad:  # Training depends on the threads anyway, and wants torch's gradient.
        return logits.softmax(dim)
    logits = logits.contiguous()
    powers = (logits - logits.amax(dim, keepdim=True)).exp_()
    return powers.div_(powers.sum(dim, keepdim=True))
