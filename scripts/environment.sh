#!/usr/bin/env bash
# environment.sh NAME: build .venvs/NAME from environments/NAME.txt, with this checkout installed in it.
# A line "# python: 3.10" there asks for that version.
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

python=$(scripts/python.sh "$(sed -n 's/^# python: //p' "environments/$name.txt")")
echo "Installing the $name environment in .venvs/$name ..."
[ -x ".venvs/$name/bin/python" ] || .venvs/uv/bin/uv venv --quiet --clear --python "$python" ".venvs/$name"
.venvs/uv/bin/uv pip install --quiet --compile-bytecode --python ".venvs/$name" \
  --overrides environments/overrides.txt --requirements "environments/$name.txt" --editable .
touch ".venvs/$name/ready"
