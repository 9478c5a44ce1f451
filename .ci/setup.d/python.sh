# Harbor needs Python 3.12. It comes last on the path, so that python3 stays the machine's own.
python_home="$PWD/.venvs/python3.12"
if [ ! -x "$python_home/bin/python3.12" ]; then
  micromamba create --quiet --yes --prefix "$python_home" --channel conda-forge 'python=3.12' &
  installing+=($!)
fi
export PATH="$PATH:$python_home/bin"
