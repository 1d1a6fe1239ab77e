import pytest

from torchmatrix._cli.main import main


@pytest.mark.parametrize("command", ["shell cpu", "bisect cpu --good 2.11.0 --bad 2.15.0 -- tests"])
def test_a_command_for_one_column_asks_for_one_value(write_file, capsys, command):
    write_file("torchmatrix.toml", "axis.fast = { off = {}, on = {} }")
    words = command.split()
    assert main(words) == 2
    message = " ".join(capsys.readouterr().err.split())
    assert f"cpu+fast@off, cpu+fast@on. Name one, as in `torchmatrix {words[0]} cpu+fast@off`" in message
