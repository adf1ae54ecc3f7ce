#!/usr/bin/env bash
# need.sh THING...: make sure that system packages are there. Root installs them; others are told how.
set -euo pipefail

major() { "$@" 2>&1 | sed -nE 's/^(javac |.* version ")([0-9]+).*/\2/p' | head -n 1; }
at_least_17() { local found; found=$(major "$@" || true); [ "${found:-0}" -ge 17 ]; }

present() {
  case $1 in
    chromedriver) command -v chromedriver ;;
    chromium) command -v chromium || command -v chromium-browser || command -v google-chrome ;;
    git) command -v git ;;
    graphviz) command -v dot ;;
    java) at_least_17 "${JAVA_HOME:+$JAVA_HOME/bin/}java" -version ;;
    jdk) at_least_17 "${JAVA_HOME:+$JAVA_HOME/bin/}javac" -version ;;
    maven) command -v mvn ;;
    postgres) command -v initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' ;;
    redis) command -v redis-server ;;
    venv) "${PYTHON:-python3}" -c 'import ensurepip, venv' ;;
  esac >/dev/null 2>&1
}

# Its package for apt-get, dnf and Homebrew.
packages() {
  case $1 in
    chromedriver) echo chromium-driver chromedriver chromedriver ;;
    chromium) echo chromium chromium chromium ;;
    git) echo git git git ;;
    graphviz) echo graphviz graphviz graphviz ;;
    java) echo openjdk-17-jre-headless java-17-openjdk-headless openjdk@17 ;;
    jdk) echo openjdk-17-jdk-headless java-17-openjdk-devel openjdk@17 ;;
    maven) echo maven maven maven ;;
    postgres) echo postgresql postgresql-server postgresql ;;
    redis) echo redis-server redis redis ;;
    venv) echo python3-venv python3 python ;;
  esac
}

for thing in "$@"; do
  present "$thing" && continue
  read -r apt dnf brew <<<"$(packages "$thing")"
  if command -v apt-get >/dev/null; then
    # Newer releases have dropped Java 17, and their default is recent enough.
    if apt-cache show default-jre-headless >/dev/null 2>&1 && ! apt-cache show "$apt" >/dev/null 2>&1; then
      apt=${apt/openjdk-17/default}
    fi
    install="apt-get update && apt-get install -y $apt"
  elif command -v dnf >/dev/null; then
    install="dnf install -y $dnf"
  else
    echo "$thing is missing. Install it, for example with: brew install $brew" >&2
    exit 1
  fi
  if [ "$(id -u)" != 0 ]; then
    echo "$thing is missing. Install it with: sudo ${install/&& /\&\& sudo }" >&2
    exit 1
  fi
  echo "Installing $thing ..."
  DEBIAN_FRONTEND=noninteractive bash -c "$install" >/dev/null
  present "$thing" || { echo "$thing is still missing, or too old, after: $install" >&2; exit 1; }
done
