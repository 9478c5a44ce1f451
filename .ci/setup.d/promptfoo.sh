# promptfoo, for tests/evaluating. Its optional packages are gigabytes, but for the one that its database needs.
# It installs while the core tests run.
promptfoo_home="$PWD/.venvs/promptfoo"
install_promptfoo() {
  local options=(--silent --no-audit --no-fund --ignore-scripts --omit=optional --prefix "$promptfoo_home")
  npm install "${options[@]}" promptfoo@0.121.20
  npm install "${options[@]}" "$(node -p "'@libsql/linux-' + process.arch + '-gnu@' + require('$promptfoo_home/node_modules/libsql/package.json').version")"
}
if ! compgen -G "$promptfoo_home/node_modules/@libsql/linux-*" >/dev/null; then
  install_promptfoo &
  installing+=($!)
fi
export PATH="$promptfoo_home/node_modules/.bin:$PATH"
