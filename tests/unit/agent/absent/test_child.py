import os
import signal

from torchmatrix._agent.absent.child import run_forked


def test_a_clean_compile_has_no_complaint_despite_a_warning():
    ending = run_forked(lambda: os.write(2, b"kernel.py:3:1: warning: no error: just slow\n"))
    assert (ending.complaint, ending.has_raised) == ("", False)


def test_an_error_that_was_only_printed_is_given_once():
    ending = run_forked(lambda: os.write(2, b"noise\n" + b"error: could not allocate 'f'\n" * 50))
    assert ending.complaint == "error: could not allocate 'f'"


def test_an_exit_is_named_with_the_last_words():
    def compile_kernel():
        os.write(2, b"giving up\n")
        os._exit(1)

    assert run_forked(compile_kernel).complaint == "the compiler ended its process with status 1\ngiving up"


def test_a_crash_names_its_signal():
    assert run_forked(lambda: os.kill(os.getpid(), signal.SIGTERM)).complaint == "the compiler crashed with SIGTERM"


def test_an_exception_keeps_what_the_passes_printed():
    def compile_kernel():
        os.write(2, b"kernel.py:9:4: error: Failed to hoist\n")
        raise RuntimeError("PassManager::run failed")

    ending = run_forked(compile_kernel)
    assert (ending.has_raised, ending.errors) == (True, "kernel.py:9:4: error: Failed to hoist")
