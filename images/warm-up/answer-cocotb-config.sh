#!/bin/sh
# cocotb's makefiles ask cocotb-config some twenty times a run, and each time it imports pytest.
# In an image its answers never change. Another cocotb, when pip installs one, replaces this too.
set -eu
config=$(command -v cocotb-config)
mv "$config" "$config-real"
{
  echo '#!/bin/sh'
  echo 'case $* in'
  for question in --makefiles --prefix --share --python-bin --libpython --lib-dir --version \
    '--lib-name vpi icarus' '--lib-name-path vpi ghdl'; do
    echo "  '$question') echo '$($config-real $question)' ;;"
  done
  echo "  *) exec $config-real \"\$@\" ;;"
  echo 'esac'
} >"$config"
chmod +x "$config"
