# Debian's Firefox, which Marionette drives in tests/inspector/browser.
if ! command -v firefox-esr >/dev/null; then
  apt-get update --quiet --quiet
  DEBIAN_FRONTEND=noninteractive apt-get install --quiet --quiet --yes --no-install-recommends firefox-esr
fi
