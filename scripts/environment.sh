#!/usr/bin/env bash
# environment.sh NAME: build .venvs/NAME from environments/NAME.txt, with this checkout installed in it.
# A line "# python: 3.10" there asks for that version: from the PATH, from pyenv, or else as uv downloads it.
set -euo pipefail
cd "$(dirname "$0")/.."
name=$1
python=${PYTHON:-python3}

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
  echo "Python 3.10 or later is needed. Name one, as in: make demo PYTHON=python3.12" >&2
  exit 1
fi
if [ ! -x .venvs/uv/bin/uv ]; then
  scripts/need.sh venv
  "$python" -m venv --clear .venvs/uv
  .venvs/uv/bin/python -m pip install --quiet --disable-pip-version-check uv
fi

interpreter() {
  local wanted each
  wanted=$(sed -n 's/^# python: //p' "environments/$name.txt")
  for each in "$python" "python$wanted" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$wanted".*/bin/python; do
    "$each" -c 'import sys
assert sys.argv[1] in ("", "%d.%d" % sys.version_info[:2])
print(sys.executable)' "$wanted" 2>/dev/null && return
  done
  echo "$wanted"
}

echo "Installing the $name environment in .venvs/$name ..."
[ -x ".venvs/$name/bin/python" ] || .venvs/uv/bin/uv venv --quiet --clear --python "$(interpreter)" ".venvs/$name"
.venvs/uv/bin/uv pip install --quiet --compile-bytecode --python ".venvs/$name" \
  --overrides environments/overrides.txt --requirements "environments/$name.txt" --editable .
touch ".venvs/$name/ready"
