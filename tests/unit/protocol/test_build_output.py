from torchmatrix._protocol import build_output

OUTPUT = """\
#9 1.2 DEBUG c++ -Werror -c a.cpp
#9 1.3 DEBUG a.cpp:3:9: error: 'absent' was not declared in this scope
#9 1.3 DEBUG     3 | int a = absent;
#9 1.3 DEBUG ninja: build stopped: subcommand failed.
#9 1.4 DEBUG   File "cpp_extension.py", line 1, in _run_ninja_build
#9 1.4 DEBUG RuntimeError: Error compiling objects for extension
#9 1.5 error: Failed to build `lib==1`
#9 1.5   cause: The build backend returned an error
#9 1.5   a.cpp:3:9: error: 'absent' was not declared in this scope
"""


def test_the_compilers_error_is_picked_once():
    lines = [build_output.plain(line) for line in OUTPUT.splitlines()]
    assert (build_output.backend_failed(lines), build_output.failed_requirement(lines)) == (True, "lib==1")
    assert build_output.errors(lines).splitlines() == [
        "#9 1.3 a.cpp:3:9: error: 'absent' was not declared in this scope",
        "#9 1.3     3 | int a = absent;",
        "#9 1.4 RuntimeError: Error compiling objects for extension",
    ]
