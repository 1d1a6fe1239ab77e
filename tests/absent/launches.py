"""Compares the kernels that a real card launches with those that a run as that card has checked.

On the card:   PYTHONPATH=tests/absent LAUNCHES=FOLDER pytest -p launches ...
Afterwards:    python tests/absent/launches.py FOLDER results/columns/cpu+sm_90
"""

import json
import os
import sys
from collections import Counter
from pathlib import Path

from torchmatrix._agent.absent import activation, describing
from torchmatrix._agent.absent.import_hooks import after_import

IDENTITY = ("name", "source", "constants", "config", "signature")
launched = {}


def pytest_load_initial_conftests(early_config):
    os.environ.update(activation.INDUCTOR_VARIABLES)
    after_import("triton", lambda: watch_launches(early_config.rootpath))


def watch_launches(project):
    kernel_class = sys.modules["triton"].compiler.CompiledKernel
    get_launcher = kernel_class.run.fget

    def get_watched_launcher(compiled):
        launch = get_launcher(compiled)
        kernel = vars(describing.describe(compiled.src, compiled.metadata._asdict(), project))
        kernel = {**kernel, "shared_bytes": compiled.metadata.shared, "registers": compiled.n_regs}

        def launch_and_record(*arguments):
            launch(*arguments)
            launched[compiled.hash] = kernel

        return launch_and_record

    kernel_class.run = property(get_watched_launcher)


def pytest_runtest_makereport(item, call):
    if call.when == "call":
        line = {"id": item.nodeid, "passed": call.excinfo is None, "kernels": list(launched.values())}
        with Path(os.environ["LAUNCHES"], f"{os.getpid()}.jsonl").open("a") as file:
            print(json.dumps(line), file=file)
        launched.clear()


def read_tests(paths):
    tests = {}
    for path in paths:
        for test in map(json.loads, path.read_text().splitlines()):
            tests[test["id"]] = test
    return tests


def kernels_of(tests):
    kernels = {}
    for test in tests:
        for kernel in test.get("kernels", []):
            identity = tuple(kernel[key] for key in IDENTITY)
            kernels.setdefault((identity, kernel["shared_bytes"]), set()).add(kernel["registers"])
    return kernels


def compare(real_folder, column_folder):
    real = read_tests(real_folder.glob("*.jsonl"))
    pretended = read_tests([column_folder / "results.jsonl"])
    shared = real.keys() & pretended.keys()
    on_the_card = kernels_of(real[test] for test in shared)
    checked = kernels_of(pretended.values())
    matches = on_the_card.keys() & checked.keys()
    same_registers = sum(bool(on_the_card[kernel] & checked[kernel]) for kernel in matches)
    wrongly_red = [
        test for test in shared if real[test]["passed"] and pretended[test]["outcome"] in ("failed", "error")
    ]
    print(f"{len(shared)} tests ran in both, of which {sum(real[test]['passed'] for test in shared)} pass on the card.")
    print(f"They launch {len(on_the_card)} kernels there. {len(matches)} were checked, with the same shared memory.")
    print(f"{same_registers} of those have the same registers too.")
    print("Not checked:", Counter(identity[0] for identity, _ in on_the_card.keys() - matches))
    print("Red, although they pass on the card:", wrongly_red)


if __name__ == "__main__":
    compare(Path(sys.argv[1]), Path(sys.argv[2]))
