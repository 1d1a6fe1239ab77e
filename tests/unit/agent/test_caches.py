from dataclasses import replace

from torchmatrix._agent.job_folder import JobFolder
from torchmatrix._agent.prepare.caches import CompileCaches
from torchmatrix._protocol import codec
from torchmatrix._protocol.job import Job
from torchmatrix._protocol.target import Target


def test_a_target_shares_compiled_kernels_only_with_itself(tmp_path):
    def kernel_cache(target):
        job = Job(options={"cold": False, "pass_env": []}, cache=str(tmp_path), cache_key="one lock", target=target)
        (tmp_path / "job.json").write_text(codec.encode(job))
        return CompileCaches(JobFolder(tmp_path)).variables()["TRITON_CACHE_DIR"]

    a10 = Target("sm_86", "cuda", shared_bytes=101376)
    targets = [Target(), a10, replace(a10, arch="sm_89"), replace(a10, shared_bytes=49152)]
    assert len({kernel_cache(target) for target in targets}) == len(targets)
    assert kernel_cache(a10) == kernel_cache(a10)
