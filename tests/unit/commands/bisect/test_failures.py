from torchmatrix._commands.bisect.failures import is_same_failure


def test_only_the_same_failure_counts():
    wrapped = (
        "torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:\nAssertionError: n=copy_, arg0_1 at 0x7f"
    )
    assert is_same_failure(wrapped, "Failed: AssertionError: n=copy_, arg1_1 at 0x5a")
    assert not is_same_failure(wrapped, "AssertionError: Tensor-likes are not close!")
    assert not is_same_failure("Failed: killed by SIGSEGV", "Failed: killed by SIGABRT")
