import pytest
import torch


@pytest.fixture(autouse=True)
def full_precision():
    """Switch off the TF32 that cuDNN uses by default, which is a true suspect."""
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.manual_seed(0)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
