#!/usr/bin/env bash
# python.sh [VERSION]: print the path of $PYTHON, or of that version, from the PATH or from pyenv.
set -euo pipefail
wanted=${1:-}
for each in "${PYTHON:-python3}" "python$wanted" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$wanted".*/bin/python; do
  "$each" -c 'import sys
assert sys.argv[1] in ("", "%d.%d" % sys.version_info[:2])
print(sys.executable)' "$wanted" 2>/dev/null && exit
done
echo "Python $wanted is missing. Install it, for example with: pyenv install $wanted" >&2
exit 1
