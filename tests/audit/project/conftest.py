import pytest
import torch


@pytest.fixture(autouse=True)
def full_precision():
    """Switch off the TF32 that cuDNN uses by default, which is a true suspect."""
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.manual_seed(0)
