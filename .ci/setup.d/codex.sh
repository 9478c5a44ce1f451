# OpenAI's Codex, for the tests that run it against a scripted model.
codex_home="$PWD/.venvs/codex"
if [ ! -x "$codex_home/node_modules/.bin/codex" ]; then
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$codex_home" @openai/codex@0.177.4
fi
export PATH="$codex_home/node_modules/.bin:$PATH"
