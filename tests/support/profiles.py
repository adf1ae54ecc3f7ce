"""For the tests of column profiles, on either engine."""


def the_warning(problems, caplog):
    """The only one, which must be of a missing profile."""
    (cause,) = problems
    problems.clear()
    (message,) = caplog.messages
    assert cause.startswith("no column profile"), cause
    return message
