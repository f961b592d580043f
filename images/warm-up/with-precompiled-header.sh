#!/bin/sh
# ccache runs the compiler through this. A third of a small design's compile is Verilator's headers.
# The design includes them first in any case, and GCC reads them as text if the flags do not fit.
header=/usr/local/include/verilator-runtime.h
compiler=$1
shift
case "${compiler##*/} $* " in
  *" -include"* | *" -imacros"*) ;; # these must stay first
  "g++ "*"-I/usr/share/verilator/include "*"__ALL.cpp "*)
    # GCC would not notice that an image on top of this one has another Verilator.
    sha256sum --check --status $header.sha256 && set -- -include $header "$@"
    ;;
esac
exec "$compiler" "$@"
