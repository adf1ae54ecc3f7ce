"""How much is analysed. Past any of these there is a gap of the kind `limit`."""

MAX_STATEMENT = 1_000_000  # Characters, after the plain rows of an INSERT are set aside.
MAX_READ_ROWS = 100_000  # Characters of an INSERT in a script, past which its plain rows are set aside.
MAX_DEPTH = 100  # Parentheses within parentheses, and blocks within blocks.
MAX_BACKTRACKING = 50  # How many times over the parser may read a statement.
MAX_STEPS = 1_000_000  # Of resolving one statement: about one for each source of each of its expressions.
MAX_PIVOTED = 10_000  # Columns that one PIVOT lists.
MAX_SCRIPT = 50_000_000  # Characters.
MAX_PARSED = 5_000_000  # Characters of one script that are parsed.
MAX_STATEMENTS = 20_000  # In one script.
MAX_REFUSALS = 10  # Statements of one script that pass a limit, each of which may have taken seconds.
MAX_NESTED_VIEWS = 32
MAX_VIEWS = 500  # Behind one statement.
MAX_SLICES = 100  # Of one table. With more, none is reported.
MAX_GAPS = 200  # Those of one script that are listed.
MAX_KEPT_TEXT = 200_000  # Characters of a statement's text: more than an event carries.
