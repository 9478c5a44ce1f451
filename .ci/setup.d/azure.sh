# Azurite, Microsoft's storage emulator, for tests/adapters/azure. It needs Node 22, which only its own launcher is given.
azurite_home="$PWD/.venvs/azurite"
if [ ! -x "$azurite_home/launcher/azurite-blob" ]; then
  micromamba create --quiet --yes --prefix "$azurite_home/node" --channel conda-forge 'nodejs=22'
  PATH="$azurite_home/node/bin:$PATH" npm install --silent --no-audit --no-fund --ignore-scripts \
    --prefix "$azurite_home" azurite@3.37.0
  mkdir -p "$azurite_home/launcher"
  cat >"$azurite_home/launcher/azurite-blob" <<LAUNCHER
#!/bin/sh
exec "$azurite_home/node/bin/node" "$azurite_home/node_modules/.bin/azurite-blob" "\$@"
LAUNCHER
  chmod +x "$azurite_home/launcher/azurite-blob"
fi
export PATH="$azurite_home/launcher:$PATH"
