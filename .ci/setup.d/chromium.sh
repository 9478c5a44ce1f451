# Debian's Chromium, which Playwright drives in tests/inspector/browser.
if ! command -v chromium >/dev/null; then
  apt-get update --quiet --quiet
  DEBIAN_FRONTEND=noninteractive apt-get install --quiet --quiet --yes --no-install-recommends chromium fonts-dejavu-core
fi
