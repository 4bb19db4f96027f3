"""The least that Lightning needs to run a step."""

import lightning
import torch
from torch.utils.data import IterableDataset


class Stepping(lightning.LightningModule):
    """Every step returns what `step` makes of its batch, which is of logits and labels."""

    def __init__(self, step=None):
        super().__init__()
        self.weight, self.step = torch.nn.Parameter(torch.ones(1)), step

    def validation_step(self, batch, index, dataloader_idx=0):
        outputs = self.step(batch) if self.step else {"y_true": batch[1], "y_score": batch[0]}
        return outputs and {"loss": self.weight.sum(), **outputs}

    training_step = test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Stream(IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return iter(self.rows)


class SizedStream(Stream):
    def __len__(self):
        return len(self.rows)


def trainer_with(*callbacks, **options):
    saves = any(isinstance(c, lightning.pytorch.callbacks.Checkpoint) for c in callbacks)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options = (
        {"accelerator": "cpu", "max_epochs": 1, "enable_checkpointing": saves} | quiet | options
    )
    return lightning.Trainer(callbacks=list(callbacks), **options)
