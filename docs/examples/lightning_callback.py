"""Logs validation metrics that are exact under any strategy."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import streameval as se
from streameval.integrations.lightning import Evaluate


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 3)

    def validation_step(self, batch, batch_index):
        features, labels = batch
        return {"y_true": labels, "y_score": self.layer(features)}


torch.manual_seed(0)
data = TensorDataset(torch.randn(101, 4), torch.randint(3, (101,)))
metrics = Evaluate(se.Multiclass(3, scores="logit"), "accuracy", "f1_macro")
trainer = lightning.Trainer(
    accelerator="cpu", callbacks=[metrics], logger=False, enable_progress_bar=False
)
trainer.validate(Model(), DataLoader(data, batch_size=16), verbose=False)
print("logged:", sorted(trainer.callback_metrics))
print(metrics.results[0])
