#!/bin/sh
# FOLDER: removes what no build or test needs from the toolchains in it.
rm -rf "$1/.mamba"
for prefix in "$1"/*/; do
  [ -d "$prefix/conda-meta" ] || continue
  cd "$prefix" || exit
  rm -rf conda-meta man share/doc share/info share/man ./*/sysroot/usr/lib64/locale \
    ./*/sysroot/usr/lib/locale ./*/sysroot/usr/share libexec/gcc/*/*/cc1obj* lib/python3*/idlelib
  # Rust's package has LLVM twice.
  for copy in lib/rustlib/*/lib/libLLVM*; do
    if cmp -s "$copy" "lib/${copy##*/}" && [ ! -L "$copy" ]; then
      ln -sf "../../../${copy##*/}" "$copy"
    fi
  done
  # Later nobody can write here, and Python would compile its library at every start.
  if [ -x bin/python3 ]; then
    bin/python3 -m compileall -q -f -j 0 --invalidation-mode unchecked-hash \
      -x '/(site-packages|test|tkinter|turtledemo|lib2to3)/' lib/python3.*[0-9]/ >/dev/null || true
  fi
done
