"""Small models of real families, built from their configs, and a training step for each."""

import torch
import transformers

SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
TEXT = {**SIZES, "vocab_size": 500}
CONFIGS = {
    "bert": ("BertForMaskedLM", {**TEXT, "attention_probs_dropout_prob": 0.0}),
    "gpt2": ("GPT2LMHeadModel", {"n_embd": 64, "n_layer": 2, "n_head": 4, "vocab_size": 500}),
    "llama": ("LlamaForCausalLM", {**TEXT, "num_key_value_heads": 2}),
    "longformer": ("LongformerForMaskedLM", {**TEXT, "attention_window": 8}),
    "mixtral": ("MixtralForCausalLM", {**TEXT, "num_key_value_heads": 2, "num_local_experts": 4}),
    "resnet": ("ResNetForImageClassification", {"embedding_size": 16, "hidden_sizes": [32, 64], "depths": [1, 1]}),
    "t5": ("T5ForConditionalGeneration", {"d_model": 64, "d_ff": 128, "num_layers": 2, "vocab_size": 500}),
    "vit": ("ViTForImageClassification", {**SIZES, "image_size": 32, "patch_size": 8}),
    "xlnet": ("XLNetLMHeadModel", {"d_model": 64, "n_layer": 2, "n_head": 4, "d_inner": 128, "vocab_size": 500}),
}
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "autocast": torch.float32}
FAMILIES = [*CONFIGS, "recurrent"]


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(500, 32)
        self.lstm = torch.nn.LSTM(32, 32, num_layers=2, bidirectional=True, batch_first=True)
        self.gru = torch.nn.GRU(64, 32, batch_first=True)
        self.norm = torch.nn.RMSNorm(32)
        self.head = torch.nn.Linear(32, 500)

    def forward(self, input_ids, labels, attention_mask):
        logits = self.head(self.norm(self.gru(self.lstm(self.embedding(input_ids))[0])[0]))
        return {"loss": torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())}


def cpu_has_bfloat16_lstm():
    try:
        with torch.autocast("cpu", torch.bfloat16):
            torch.nn.LSTM(2, 2)(torch.zeros(1, 1, 2))
    except RuntimeError:
        return False
    return True


def build(family, device, dtype=torch.float32, **changes):
    """Return a model in training mode, and a batch for it."""
    torch.manual_seed(0)
    if family == "recurrent":
        model = Recurrent()
    else:
        name, settings = CONFIGS[family]
        kind = getattr(transformers, name)
        model = kind(kind.config_class(**{**settings, **changes}))
        model.config.decoder_start_token_id = 0
    if family in ("resnet", "vit"):
        batch = {"pixel_values": torch.randn(4, 3, 32, 32, dtype=dtype), "labels": torch.tensor([0, 1, 1, 0])}
    else:
        tokens = torch.randint(3, 500, (4, 32))
        mask = torch.ones_like(tokens)
        mask[0, 24:] = 0
        batch = {"input_ids": tokens, "labels": tokens.clone(), "attention_mask": mask}
    return model.to(device, dtype).train(), {name: tensor.to(device) for name, tensor in batch.items()}


def train(model, batch, steps=1, autocast=False, **optimizer_options):
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, **optimizer_options)
    for _ in range(steps):
        optimizer.zero_grad()
        with torch.autocast(batch["labels"].device.type, torch.bfloat16, enabled=autocast):
            loss = model(**batch)["loss"]
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return loss
