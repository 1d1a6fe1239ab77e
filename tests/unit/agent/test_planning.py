import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._agent.scheduling import planning, resources
from torchmatrix._agent.scheduling.resources import GIB


@given(st.lists(st.sampled_from(["a", "b", "a #2", "a #3"])))
def test_ids_become_unique(ids):
    unique = planning.unique_ids(ids)
    assert len(set(unique)) == len(ids)
    assert all(new.startswith(old) for old, new in zip(ids, unique, strict=True))


def test_only_an_id_that_changed_in_its_parameters_gets_its_first_name_back():
    first = ["a[0x1]", "b[1]", "b[2]", "c"]
    assert planning.as_first_named(["a[0x2]", "b[2]", "b[1]", "d"], first) == ["a[0x1]", "b[2]", "b[1]", "d"]
    assert planning.as_first_named(["a[0x2]"], first) == ["a[0x2]"]


@given(st.dictionaries(st.text(max_size=4), st.floats(0, 100)), st.integers(1, 5), st.randoms())
def test_shards_partition_the_tests_evenly_in_any_order(durations, count, random):
    units = [[test] for test in durations]
    shards = [planning.shard(random.sample(units, len(units)), index + 1, count, durations) for index in range(count)]
    assert sorted(test for shard in shards for test in shard) == sorted(durations)
    loads = [sum(durations[test] for test in shard) for shard in shards]
    assert max(loads) - min(loads) <= max(durations.values(), default=0) + 0.1


def test_workers_save_no_more_than_the_longest_test_allows():
    assert planning.parallel_seconds([10, 10, 10, 10], 2) == 20
    assert planning.parallel_seconds([30, 1, 1], 8) == 30


@pytest.mark.parametrize(
    ("cores", "memory", "gpus", "workers"),
    [
        (16, 128, [], 16),
        (16, 8, [], 4),
        (16, 128, [8], 2),
        (16, 128, [8, 24], 4),
        (4, 128, [80], 4),
        (2, 1, [2], 1),
        (192, 2048, [], 32),
    ],
)
def test_workers_fit_cores_memory_and_gpus(cores, memory, gpus, workers):
    assert resources.worker_count(cores, memory * GIB, [size * GIB for size in gpus]) == workers


def test_workers_are_bound_through_the_mask_that_is_set():
    masks = hip, cuda = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]
    assert resources.worker_gpu_variables(2, masks, {"ROCR_VISIBLE_DEVICES": "4,5"}) == ({hip: "0"}, {hip: "1"})
    assert resources.worker_gpu_variables(2, masks, {cuda: "6, 7"}) == ({cuda: "6"}, {cuda: "7"})
