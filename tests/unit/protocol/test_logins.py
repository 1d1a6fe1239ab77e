from torchmatrix._protocol.logins import hide_logins, without_logins

SETTINGS = '{"a": "https://me:pass%2Fword@example.org/simple", "b": "http://proxy:80", "c": "me@example.org"}'


def test_only_logins_are_removed():
    assert without_logins(SETTINGS) == SETTINGS.replace("me:pass%2Fword@", "")


def test_a_known_password_is_masked_outside_its_url_too():
    assert hide_logins("pass/word for http://you:x@example.org", SETTINGS) == "*** for http://***@example.org"
